// A model's folder on this machine, as people have one.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace baton {

// `folder` itself, or its snapshot of `revision` if it is a models--OWNER--NAME folder of the hub's
// cache. An empty `revision` is "main", or the only snapshot.
absl::StatusOr<std::string> FindModelFolder(const std::string& folder, const std::string& revision);

// A folder copied out of the hub's cache holds links that lead nowhere, and an optional file that
// is one would silently count as absent.
absl::Status CheckNotBrokenLink(const std::string& path);

// OK if `folder` has `file`, or else NOT_FOUND, with a remedy that fits what it has in its place.
absl::Status RequireFile(const std::string& folder, const std::string& file);

}  // namespace baton
