// What `baton serve` makes of its two roles' rank layouts. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "backend/rank_layout.h"
#include "cli/node_role.h"

namespace baton {

struct RoleRanks {
  RankLayout& Of(NodeRole role) { return role == NodeRole::kPrefill ? prefill : decode; }
  const RankLayout& Of(NodeRole role) const {
    return role == NodeRole::kPrefill ? prefill : decode;
  }

  // An error, which names the flag that waives it, unless the two compute the same bits.
  absl::Status CheckAlike() const;
  // For a node of `role`, after the user's. Nodes pair only if their blocks are equal, so both
  // roles get the size that the more demanding one makes of `block_size`.
  std::vector<std::string> Flags(NodeRole role, int block_size) const;

  RankLayout prefill;
  RankLayout decode;
};

}  // namespace baton
