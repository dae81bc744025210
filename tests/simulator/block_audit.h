// A node's blocks, counted apart from its pool: from the leases that the scheduler has announced,
// and from the copies that are under way.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/events.h"

namespace baton::sim {

class BlockAudit {
 public:
  explicit BlockAudit(int num_blocks) : holders_(num_blocks), copies_(num_blocks) {}

  void OnAdmitted(const BlockPin& lease) { leases_.push_back({lease, lease->num_cached()}); }
  // 1 when a copy is asked for, and -1 when it has happened.
  void CountCopy(std::span<const BlockId> blocks, int change);

  // What is wrong, or nothing.
  std::string Check(BlockPool::Counts pool);

 private:
  struct Lease {
    std::weak_ptr<const BlockLease> lease;
    int checked;  // The blocks after these are new since the last check, and so must be its alone.
  };

  std::vector<Lease> leases_;
  std::vector<int> holders_;  // [blocks]
  std::vector<int> copies_;   // [blocks]
};

}  // namespace baton::sim
