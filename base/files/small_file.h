#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace baton {

// The bytes of a file of settings, which may be empty, a pipe, or rewritten while it is read.
// More than 4 MiB is an error. Every error names the file, and none quotes it.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

}  // namespace baton
