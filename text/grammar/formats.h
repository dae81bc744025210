// The values of JSON Schema's `format` that are known.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace baton::grammar {

struct Format {
  // Strings that this matches whole are valid, though rarer spellings may be too. Empty if any is.
  std::string pattern;
  // For a number, if they are not empty.
  std::string_view min;
  std::string_view max;
};

std::optional<Format> FindFormat(std::string_view name);

}  // namespace baton::grammar
