#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"

namespace baton {

// The first HTTP header or gRPC metadata of a request with this lower-case name, or else "".
using HeaderLookup = absl::FunctionRef<std::string_view(const char* name)>;

}  // namespace baton
