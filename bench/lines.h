// The lines of a file that a user supplied.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace baton::bench {

struct Line {
  std::string place;  // "SOURCE, line N".
  std::string_view text;
};

// The lines of `text` that are not blank, of which there is at least one. Lines end in LF, CRLF or
// CR, and byte order marks are dropped. Anything but UTF-8 is an error that names the line.
absl::StatusOr<std::vector<Line>> SplitLines(std::string_view text, std::string_view source);

}  // namespace baton::bench
