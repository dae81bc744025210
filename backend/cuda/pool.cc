#include "backend/cuda/pool.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "base/status.h"

namespace baton::gpu {

absl::StatusOr<std::unique_ptr<Pool>> Pool::Create(const KvLayout& layout) {
  ASSIGN_OR_RETURN(Buffer data, Allocate(layout.bytes(), Memory::kDevice));
  ASSIGN_OR_RETURN(Stream stream, NewStream(Priority::kUrgent));
  // A transfer sends whole blocks, and must not send what the memory held before.
  gpu::Zero(data.get(), layout.bytes(), stream.get());
  RETURN_IF_ERROR(Synchronize(stream.get()));
  return std::unique_ptr<Pool>(new Pool(layout, std::move(data), std::move(stream)));
}

Pool::Pool(KvLayout layout, Buffer data, Stream stream)
    : layout_(std::move(layout)), data_(std::move(data)), stream_(std::move(stream)) {}

KvLayer Pool::Layer(int layer) const {
  const KvShape& shape = layout_.shape();
  const KvScales scales = shape.Scales(layer);
  return {
      LayerData(layer), shape.kv_heads[layer], shape.block_size, shape.HeadSize(layer), shape.fp8,
      scales.key,       scales.value};
}

absl::StatusOr<Staging> Pool::NewStaging(size_t bytes, Memory memory) {
  return Allocate(bytes, memory);
}

absl::Status Pool::PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) {
  return CopyRegion(region, part, staging, /*unpack=*/false);
}

absl::Status Pool::UnpackPart(const KvRegion& region, const KvPart& part,
                              const std::byte* staging) {
  return CopyRegion(region, part, const_cast<std::byte*>(staging), /*unpack=*/true);
}

absl::Status Pool::Zero(const KvRegion& region) {
  RETURN_IF_ERROR(CheckRegion(layout_, region));
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    CopyBlocks(layer, nullptr, region.blocks, LayerData(layer), region.blocks);
  }
  return Synchronize(stream_.get());
}

absl::Status Pool::CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                            const KvRegion& region) {
  RETURN_IF_ERROR(CheckCopy(layout_, peer, sources, region));
  if (!KernelsCanReach(peer.data)) {
    return absl::InvalidArgumentError("the peer's pool is not mapped on this GPU");
  }
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    CopyBlocks(layer, peer.data + peer.layout.Offset(layer, 0), sources, LayerData(layer),
               region.blocks);
  }
  return Synchronize(stream_.get());
}

void Pool::CopyBlocks(int layer, const std::byte* from, std::span<const BlockId> from_blocks,
                      std::byte* to, std::span<const BlockId> to_blocks) {
  const int num_blocks = static_cast<int>(to_blocks.size());
  for (int first = 0; first < num_blocks; first += kMaxBlocksPerCopy) {
    BlockCopyArgs args{.from = from,
                       .to = to,
                       .block_bytes = static_cast<int>(layout_.shape().LayerBytes(layer)),
                       .num_blocks = std::min(kMaxBlocksPerCopy, num_blocks - first)};
    std::copy_n(from_blocks.begin() + first, args.num_blocks, args.from_blocks);
    std::copy_n(to_blocks.begin() + first, args.num_blocks, args.to_blocks);
    LaunchBlockCopy(args, stream_.get());
  }
}

void Pool::CopyPart(int layer, std::span<const BlockId> blocks, const KvPart& part,
                    std::byte* staging, bool unpack) {
  const IndexRange heads = part.Heads(layout_.shape(), layer);
  if (heads.count == 0) return;
  const size_t bytes = part.LayerBytes(layout_.shape(), layer);
  const int num_blocks = static_cast<int>(blocks.size());
  for (int first = 0; first < num_blocks; first += kMaxBlocksPerCopy) {
    PartCopyArgs args{.kv = Layer(layer),
                      .first_head = heads.first,
                      .slots = part.slots,
                      .staging = staging + first * bytes,
                      .part_bytes = static_cast<int>(bytes),
                      .unpack = unpack,
                      .num_blocks = std::min(kMaxBlocksPerCopy, num_blocks - first)};
    std::copy_n(blocks.begin() + first, args.num_blocks, args.blocks);
    LaunchPartCopy(args, stream_.get());
  }
}

absl::Status Pool::CopyRegion(const KvRegion& region, const KvPart& part, std::byte* staging,
                              bool unpack) {
  RETURN_IF_ERROR(CheckRegion(layout_, region, part));
  if (!KernelsCanReach(staging) || reinterpret_cast<uintptr_t>(staging) % 16 != 0) {
    return absl::InvalidArgumentError("a GPU can pack only to and from aligned staging buffers");
  }
  std::vector<BlockId> places(region.blocks.size());
  std::iota(places.begin(), places.end(), 0);
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    const size_t bytes = part.LayerBytes(layout_.shape(), layer);
    if (bytes < layout_.shape().LayerBytes(layer)) {
      CopyPart(layer, region.blocks, part, staging, unpack);
    } else if (unpack) {
      CopyBlocks(layer, staging, places, LayerData(layer), region.blocks);
    } else {
      CopyBlocks(layer, LayerData(layer), region.blocks, staging, places);
    }
    staging += bytes * places.size();
  }
  return Synchronize(stream_.get());
}

}  // namespace baton::gpu
