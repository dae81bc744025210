#include "engine/block_pool.h"

#include <ranges>

namespace baton {

BlockLease::~BlockLease() {
  // Last block first, so that a prefix is evicted from its end and what is left can still be hit.
  for (const BlockId block : std::views::reverse(blocks_)) pool_->Release(block);
}

BlockPool::BlockPool(int num_blocks) : blocks_(num_blocks) {
  for (BlockId id = num_blocks - 1; id >= 0; --id) free_.push_back(id);
}

std::optional<BlockLease> BlockPool::Acquire(std::span<const BlockHash> prefix, int count,
                                             int spare) {
  std::vector<BlockId> hits;
  int needed = count + spare;
  for (const BlockHash& hash : prefix) {
    const auto it = by_hash_.find(hash);
    if (it == by_hash_.end()) break;
    hits.push_back(it->second);
    if (blocks_[it->second].leases > 0) --needed;
  }
  if (needed > available()) return std::nullopt;

  for (const BlockId id : hits) {
    if (blocks_[id].leases++ == 0) cached_.erase(blocks_[id].cached_at);
  }
  BlockLease lease(*this);
  lease.blocks_ = std::move(hits);
  lease.num_cached_ = lease.size();
  while (lease.size() < count) Grow(lease);
  return lease;
}

bool BlockPool::Grow(BlockLease& lease) {
  if (available() == 0) return false;
  if (free_.empty()) {
    Block& evicted = blocks_[cached_.front()];
    by_hash_.erase(*evicted.hash);
    if (listener_) listener_(KeyOf(*evicted.hash), false);
    evicted.hash.reset();
    free_.push_back(cached_.front());
    cached_.pop_front();
  }
  blocks_[free_.back()].leases = 1;
  lease.blocks_.push_back(free_.back());
  free_.pop_back();
  return true;
}

void BlockPool::Publish(BlockId block, const BlockHash& hash) {
  // Two sequences may compute the same block at once. The second copy stays private.
  if (!by_hash_.try_emplace(hash, block).second) return;
  blocks_[block].hash = hash;
  if (listener_) listener_(KeyOf(hash), true);
}

std::vector<BlockKey> BlockPool::CachedKeys() const {
  std::vector<BlockKey> keys;
  for (const Block& block : blocks_) {
    if (block.hash) keys.push_back(KeyOf(*block.hash));
  }
  return keys;
}

BlockPool::Counts BlockPool::counts() const {
  return {.free = static_cast<int>(free_.size()),
          .cached = static_cast<int>(cached_.size()),
          .held = static_cast<int>(blocks_.size()) - available()};
}

void BlockPool::Release(BlockId id) {
  Block& block = blocks_[id];
  if (--block.leases > 0) return;
  if (block.hash) {
    block.cached_at = cached_.insert(cached_.end(), id);
  } else {
    free_.push_back(id);
  }
}

}  // namespace baton
