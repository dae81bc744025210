// The KV pool as a transfer sees it: bytes that can be copied to and from staging buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kv_layout.h"
#include "backend/rank_layout.h"

namespace baton {

// Who must be able to read a staging buffer. On CPU both are the same memory.
enum class Memory : uint8_t { kHost, kDevice };

using Staging = std::unique_ptr<std::byte, void (*)(std::byte*)>;

// Packed, a region is its first layer of each block in turn, then the next layer, with no gaps.
struct KvRegion {
  int first_layer = 0;
  int num_layers = 0;
  std::vector<BlockId> blocks;
};

// Some KV heads and slots of every block; by default, all. Packed, a part has the order of a whole
// block of just those, so it can be unpacked into other heads and slots, of blocks of another size.
struct KvPart {
  std::vector<IndexRange> heads;  // [layers] A count may be 0. Empty means all, in every layer.
  ContextShard slots;             // Its turns divide the block.

  IndexRange Heads(const KvShape& shape, int layer) const {
    return heads.empty() ? IndexRange{0, shape.kv_heads[layer]} : heads[layer];
  }
  // Its bytes in one block of that shape.
  size_t LayerBytes(const KvShape& shape, int layer) const {
    return shape.LayerBytes(layer) / shape.kv_heads[layer] / slots.ranks *
           Heads(shape, layer).count;
  }
  size_t RunBytes(const KvShape& shape, int first_layer, int count) const;
};

// Another pool on the same device, such as one that another process shares.
struct PeerPool {
  const std::byte* data;
  KvLayout layout;
};

// For a store's own checks: INVALID_ARGUMENT unless the region and the part lie in a pool of that
// layout, and unless `peer` also has as many `sources`, of the same size, in the region's layers.
absl::Status CheckRegion(const KvLayout& layout, const KvRegion& region, const KvPart& part = {});
absl::Status CheckCopy(const KvLayout& layout, const PeerPool& peer,
                       const std::vector<BlockId>& sources, const KvRegion& region);

class KvStore {
 public:
  virtual ~KvStore() = default;

  virtual const KvLayout& layout() const = 0;
  // The start of the pool, which is one allocation on the device.
  virtual const std::byte* data() const = 0;

  // Thread-safe. On a GPU this may wait for the device, so it belongs to link set-up alone.
  virtual absl::StatusOr<Staging> NewStaging(size_t bytes, Memory memory) = 0;

  // The rest return when they have finished, and allocate nothing on the device. One thread at a
  // time may call them, beside a running step that does not write the region.
  absl::Status Pack(const KvRegion& region, std::byte* staging) {
    return PackPart(region, {}, staging);
  }
  absl::Status Unpack(const KvRegion& region, const std::byte* staging) {
    return UnpackPart(region, {}, staging);
  }
  virtual absl::Status PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) = 0;
  virtual absl::Status UnpackPart(const KvRegion& region, const KvPart& part,
                                  const std::byte* staging) = 0;
  virtual absl::Status Zero(const KvRegion& region) = 0;
  // Fills the region's blocks from `sources`, one for one, in the same layers of `peer`.
  virtual absl::Status CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                                const KvRegion& region) = 0;
};

}  // namespace baton
