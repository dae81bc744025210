#include "tests/simulator/block_audit.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace baton::sim {

void BlockAudit::CountCopy(std::span<const BlockId> blocks, int change) {
  for (const BlockId block : blocks) copies_.at(block) += change;
}

std::string BlockAudit::Check(BlockPool::Counts pool) {
  std::erase_if(leases_, [](const Lease& entry) { return entry.lease.expired(); });
  std::ranges::fill(holders_, 0);
  for (const Lease& entry : leases_) {
    const BlockPin lease = entry.lease.lock();
    for (const BlockId block : lease->blocks()) ++holders_[block];
  }
  for (Lease& entry : leases_) {
    const BlockPin lease = entry.lease.lock();
    for (; entry.checked < lease->size(); ++entry.checked) {
      const BlockId block = lease->blocks()[entry.checked];
      if (holders_[block] > 1) return absl::StrCat("block ", block, " was given out twice");
      if (copies_[block] > 0) return absl::StrCat("block ", block, " was reused before its fence");
    }
  }
  int held = 0;
  for (BlockId block = 0; block < holders_.size(); ++block) {
    if (holders_[block] > 0) {
      ++held;
    } else if (copies_[block] > 0) {
      return absl::StrCat("block ", block, " was freed before its fence");
    }
  }
  if (pool.held == held && pool.free + pool.cached + held == holders_.size()) return "";
  return absl::StrCat("leases hold ", held, " of ", holders_.size(), " blocks, and the pool has ",
                      pool.free, " free, ", pool.cached, " cached and ", pool.held, " held");
}

}  // namespace baton::sim
