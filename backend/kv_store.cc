#include "backend/kv_store.h"

#include <algorithm>

namespace baton {

absl::Status CheckRegion(const KvLayout& layout, const KvRegion& region) {
  const auto exists = [&](BlockId block) { return block >= 0 && block < layout.num_blocks(); };
  if (region.first_layer < 0 ||
      region.num_layers > layout.shape().num_layers() - region.first_layer ||
      !std::ranges::all_of(region.blocks, exists)) {
    return absl::InvalidArgumentError("the region is not in the pool");
  }
  return absl::OkStatus();
}

absl::Status CheckCopy(const KvLayout& layout, const PeerPool& peer,
                       const std::vector<BlockId>& sources, const KvRegion& region) {
  if (absl::Status status = CheckRegion(layout, region); !status.ok()) return status;
  bool fits = sources.size() == region.blocks.size() &&
              CheckRegion(peer.layout, {region.first_layer, region.num_layers, sources}).ok();
  for (int i = 0; fits && i < region.num_layers; ++i) {
    const int layer = region.first_layer + i;
    fits = peer.layout.shape().LayerBytes(layer) == layout.shape().LayerBytes(layer);
  }
  return fits ? absl::OkStatus() : absl::InvalidArgumentError("the peer's pool has no such blocks");
}

}  // namespace baton
