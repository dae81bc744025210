// Regular expressions as JSON Schema has them (ECMA-262), with Python's spellings of named groups
// and anchors. \d and \w are ASCII.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "text/grammar/char_set.h"

namespace baton::grammar {

struct Regex {
  enum class Kind : uint8_t {
    kChars,
    kSequence,
    kAlternatives,
    kRepeat,  // Of its one part, `min` to `max` times.
    kStart,
    kEnd,
    kLookahead,  // For its one part.
    kNegativeLookahead,
  };

  Kind kind = Kind::kSequence;
  CharSet chars;
  std::vector<Regex> parts;
  int min = 0;
  int max = 0;
};

// Refuses by name what it does not support, such as a back-reference.
absl::StatusOr<Regex> ParseRegex(std::string_view pattern);

}  // namespace baton::grammar
