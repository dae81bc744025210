// `baton serve`: a router and its nodes on this machine, as children of this process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/role_ranks.h"
#include "cli/roles.h"

namespace baton {

struct ServeOptions {
  RouterOptions router;  // Without node addresses.
  NodeCommand node;      // The engine flags as parsed, for planning.
  ProcessOptions process;
  RoleRanks ranks;
  std::optional<int> prefill_replicas;
  std::optional<int> decode_replicas;
  std::optional<std::string> prefill_speculative_config;
  std::optional<std::string> decode_speculative_config;
  // The flags that the user gave, as "--name=value", to pass on. None holds a secret.
  std::vector<std::string> common_flags;   // For every child.
  std::vector<std::string> routing_flags;  // For the router.
  std::vector<std::string> engine_flags;   // For the nodes.
};

// Returns OK when it has drained after a stop signal, and an error if it or a child cannot start.
// Either way no child is left. Call it on the main thread.
absl::Status RunServe(const ServeOptions& options);

}  // namespace baton
