// The client's side of baton.v1.Cluster, for `baton status`.
#pragma once

#include <chrono>
#include <string>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/security/options.h"
#include "baton/v1/cluster.pb.h"

namespace baton {

// Asks the router whose gRPC address is `address`. Errors name the address. Texts in the response
// come from other processes, so clean them before they reach a terminal.
absl::StatusOr<v1::GetStatusResponse> FetchClusterStatus(
    const std::string& address, const RouterAccess& access,
    Duration timeout = std::chrono::seconds(5));

}  // namespace baton
