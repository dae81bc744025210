// Sets of JSON Schema's types.
#pragma once

#include <cstdint>
#include <string_view>

#include "text/grammar/json.h"

namespace baton::grammar {

using Types = uint8_t;

inline constexpr Types kNull = 1;
inline constexpr Types kBoolean = 2;
inline constexpr Types kInteger = 4;
inline constexpr Types kFraction = 8;  // A number that is no integer.
inline constexpr Types kString = 16;
inline constexpr Types kArray = 32;
inline constexpr Types kObject = 64;
inline constexpr Types kNumber = kInteger | kFraction;
inline constexpr Types kAllTypes = 127;

// 0 for a name that `type` does not take.
Types TypesNamed(std::string_view name);
Types TypeOf(const Json& value);

}  // namespace baton::grammar
