// From the names that the flags give to nodes' addresses.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

// From "host:port" to any number of "address:port". A name that is known to have no address gives
// an empty list; an error means that the answer is unknown. May block, and must be thread-safe.
using Resolver = std::function<absl::StatusOr<std::vector<std::string>>(const std::string& name)>;

// The system's resolver. Gives a name's IPv6 addresses only if it has no IPv4 address, so that a
// node with both counts once.
absl::StatusOr<std::vector<std::string>> ResolveWithSystem(const std::string& name);

}  // namespace baton
