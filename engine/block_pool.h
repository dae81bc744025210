// Which KV blocks are free, cached or held. It deals in ids and knows no memory. Not thread-safe.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/block_hash.h"
#include "base/types.h"

namespace baton {

class BlockPool;

// One sequence's blocks, in order. They are held until the lease is destroyed, which must be before
// the pool is.
class BlockLease {
 public:
  BlockLease(BlockLease&&) noexcept = default;
  BlockLease& operator=(BlockLease&&) = delete;
  ~BlockLease();

  const std::vector<BlockId>& blocks() const { return blocks_; }
  int size() const { return static_cast<int>(blocks_.size()); }
  // The leading blocks that came from the cache. They may be shared, and must not be written.
  int num_cached() const { return num_cached_; }

 private:
  friend class BlockPool;
  explicit BlockLease(BlockPool& pool) : pool_(&pool) {}

  BlockPool* pool_;
  std::vector<BlockId> blocks_;
  int num_cached_ = 0;
};

class BlockPool {
 public:
  // Always add up to the pool's size.
  struct Counts {
    int free = 0;
    int cached = 0;  // Held by nobody, and kept for a later hit.
    int held = 0;
  };

  // Hears of each block that can now be hit, or no longer can.
  using CacheListener = std::function<void(BlockKey key, bool cached)>;

  explicit BlockPool(int num_blocks);
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;

  // Leases `count` blocks, beginning with as much of `prefix` as is cached, provided that `spare`
  // more could still be had afterwards.
  std::optional<BlockLease> Acquire(std::span<const BlockHash> prefix, int count, int spare);

  // Adds one block to `lease`, if there is one.
  bool Grow(BlockLease& lease);

  // Offers a held block, now final in every layer, to later sequences.
  void Publish(BlockId block, const BlockHash& hash);

  void set_cache_listener(CacheListener listener) { listener_ = std::move(listener); }
  // Of the blocks that can be hit, held or not.
  std::vector<BlockKey> CachedKeys() const;

  Counts counts() const;
  int available() const { return static_cast<int>(free_.size() + cached_.size()); }

 private:
  friend class BlockLease;

  struct Block {
    int leases = 0;
    std::optional<BlockHash> hash;
    std::list<BlockId>::iterator cached_at;  // Valid while it has a hash and no lease.
  };

  void Release(BlockId id);

  // A block with no lease is in `cached_` if it has a hash, and in `free_` if not.
  std::vector<Block> blocks_;
  std::vector<BlockId> free_;
  std::list<BlockId> cached_;  // The next to be evicted comes first.
  absl::flat_hash_map<BlockHash, BlockId> by_hash_;
  CacheListener listener_;
};

}  // namespace baton
