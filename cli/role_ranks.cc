#include "cli/role_ranks.h"

#include "absl/strings/str_cat.h"

namespace baton {

absl::Status RoleRanks::CheckAlike() const {
  if (prefill.ToString() == decode.ToString()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("prefill nodes (", prefill.ToString(), ") and decode nodes (", decode.ToString(),
                   ") would round differently, so a request's tokens would depend on its route. "
                   "--allow-unlike-numerics accepts that"));
}

std::vector<std::string> RoleRanks::Flags(NodeRole role, int block_size) const {
  const RankLayout& layout = Of(role);
  return {absl::StrCat("--tensor-parallel-size=", layout.tensor),
          absl::StrCat("--context-parallel-size=", layout.context),
          absl::StrCat("--cp-kv-cache-interleave-size=", layout.interleave),
          absl::StrCat("--block-size=", prefill.BlockSize(decode.BlockSize(block_size)))};
}

}  // namespace baton
