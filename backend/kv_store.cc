#include "backend/kv_store.h"

#include <algorithm>

namespace baton {
namespace {

bool HasPart(const KvShape& shape, const KvRegion& region, const KvPart& part) {
  const auto [ranks, rank, interleave] = part.slots;
  if (rank < 0 || rank >= ranks || interleave < 1 || shape.block_size % (ranks * interleave) != 0) {
    return false;
  }
  const int end = region.first_layer + region.num_layers;
  if (!part.heads.empty() && std::ssize(part.heads) < end) return false;
  for (int layer = region.first_layer; layer < end; ++layer) {
    const auto [first, count] = part.Heads(shape, layer);
    if (first < 0 || count < 0 || first + count > shape.kv_heads[layer]) return false;
  }
  return true;
}

}  // namespace

size_t KvPart::RunBytes(const KvShape& shape, int first_layer, int count) const {
  size_t bytes = 0;
  for (int layer = first_layer; layer < first_layer + count; ++layer) {
    bytes += LayerBytes(shape, layer);
  }
  return bytes;
}

absl::Status CheckRegion(const KvLayout& layout, const KvRegion& region, const KvPart& part) {
  const auto exists = [&](BlockId block) { return block >= 0 && block < layout.num_blocks(); };
  if (region.first_layer < 0 ||
      region.num_layers > layout.shape().num_layers() - region.first_layer ||
      !std::ranges::all_of(region.blocks, exists)) {
    return absl::InvalidArgumentError("the region is not in the pool");
  }
  if (!HasPart(layout.shape(), region, part)) {
    return absl::InvalidArgumentError("a block has no such heads or slots");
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
