#include "backend/cpu/kv_pool.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/status.h"

namespace baton::cpu {
namespace {

// KvPool::ForEachRun() for some slots of one head, whose elements have kElement bytes.
template <size_t kElement, typename Copy>
void ForEachRunOfSlots(std::byte* head, int block_size, int head_size, ContextShard slots,
                       size_t offset, Copy copy) {
  constexpr size_t kPair = 2 * kElement;
  const int count = block_size / slots.ranks;
  const int run = slots.interleave;
  const int first = slots.Position(0);
  const int turn = slots.ranks * run;
  // The keys' rows follow one another, and the turns divide each.
  for (int at = first; at < head_size / 2 * block_size; at += turn, offset += run * kPair) {
    // A size that the compiler knows saves a call for every pair.
    run == 1 ? copy(head + at * kPair, offset, kPair)
             : copy(head + at * kPair, offset, run * kPair);
  }
  const size_t row = head_size * kElement;
  std::byte* values = head + block_size * row;
  const size_t stride = count == 1 ? kElement : kPair;
  for (int i = 0, slot = first; i < count; i += run, slot += turn) {
    if (run > 1) {
      copy(values + slot * row, offset + i * row, run * row);
      continue;
    }
    std::byte* in_pool = values + (slot - slot % 2) * row + slot % 2 * kElement;
    const size_t in_staging = offset + (i - i % 2) * row + i % 2 * kElement;
    for (int col = 0; col < head_size; ++col) {
      copy(in_pool + col * kPair, in_staging + col * stride, kElement);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<KvPool>> KvPool::Create(KvLayout layout) {
  ASSIGN_OR_RETURN(Pages pages, MapPages(layout.bytes()));
  return std::unique_ptr<KvPool>(new KvPool(std::move(layout), std::move(pages)));
}

KvPool::KvPool(KvLayout layout, Pages pages)
    : layout_(std::move(layout)), pages_(std::move(pages)) {}

absl::StatusOr<Staging> KvPool::NewStaging(size_t bytes, Memory /*memory*/) {
  Staging staging(static_cast<std::byte*>(std::malloc(bytes)),
                  [](std::byte* data) { std::free(data); });
  if (!staging) return absl::ResourceExhaustedError("no memory for a staging buffer");
  return staging;
}

template <typename Copy>
absl::Status KvPool::ForEachRun(const KvRegion& region, const KvPart& part, Copy copy) {
  RETURN_IF_ERROR(CheckRegion(layout_, region, part));
  const KvShape& shape = layout_.shape();
  const auto for_slots = shape.fp8 ? ForEachRunOfSlots<1, Copy> : ForEachRunOfSlots<2, Copy>;
  size_t offset = 0;
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    const IndexRange heads = part.Heads(shape, layer);
    const size_t head_bytes = shape.LayerBytes(layer) / shape.kv_heads[layer];
    for (const BlockId block : region.blocks) {
      std::byte* first = pages_.get() + layout_.Offset(layer, block) + heads.first * head_bytes;
      if (part.slots.ranks == 1) {
        copy(first, offset, heads.count * head_bytes);
      } else {
        for (int i = 0; i < heads.count; ++i) {
          for_slots(first + i * head_bytes, shape.block_size, shape.HeadSize(layer), part.slots,
                    offset + i * head_bytes / part.slots.ranks, copy);
        }
      }
      offset += part.LayerBytes(shape, layer);
    }
  }
  return absl::OkStatus();
}

absl::Status KvPool::PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) {
  return ForEachRun(region, part, [staging](const std::byte* run, size_t offset, size_t bytes) {
    std::memcpy(staging + offset, run, bytes);
  });
}

absl::Status KvPool::UnpackPart(const KvRegion& region, const KvPart& part,
                                const std::byte* staging) {
  return ForEachRun(region, part, [staging](std::byte* run, size_t offset, size_t bytes) {
    std::memcpy(run, staging + offset, bytes);
  });
}

absl::Status KvPool::Zero(const KvRegion& region) {
  return ForEachRun(region, {}, [](std::byte* run, size_t /*offset*/, size_t bytes) {
    std::memset(run, 0, bytes);
  });
}

absl::Status KvPool::CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                              const KvRegion& region) {
  RETURN_IF_ERROR(CheckCopy(layout_, peer, sources, region));
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    for (size_t i = 0; i < sources.size(); ++i) {
      std::memcpy(pages_.get() + layout_.Offset(layer, region.blocks[i]),
                  peer.data + peer.layout.Offset(layer, sources[i]),
                  layout_.shape().LayerBytes(layer));
    }
  }
  return absl::OkStatus();
}

template <typename P>
P* KvPool::Keys(const KvHead& head, int position) const {
  const BlockId block = head.blocks[position / layout_.shape().block_size];
  return reinterpret_cast<P*>(pages_.get() + layout_.Offset(head.layer, block)) +
         head.head * 2 * ValuesOffset(head);
}

void KvPool::Store(const KvHead& head, int position, const void* key, const void* value) {
  if (!layout_.shape().fp8) {
    return StoreAs<Pair>(head, position, static_cast<const Bf16*>(key),
                         static_cast<const Bf16*>(value));
  }
  const KvScales scales = layout_.shape().Scales(head.layer);
  Fp8 rounded_key[kMaxHeadSize];
  Fp8 rounded_value[kMaxHeadSize];
  for (int i = 0, size = HeadSize(head); i < size; ++i) {
    rounded_key[i] = ToFp8(static_cast<const float*>(key)[i] / scales.key);
    rounded_value[i] = ToFp8(static_cast<const float*>(value)[i] / scales.value);
  }
  StoreAs<Fp8Pair>(head, position, rounded_key, rounded_value);
}

template <typename P, typename Element>
void KvPool::StoreAs(const KvHead& head, int position, const Element* key, const Element* value) {
  const int block_size = layout_.shape().block_size;
  const int head_size = HeadSize(head);
  const int slot = position % block_size;
  P* keys = Keys<P>(head, position);
  for (int i = 0; i < head_size / 2; ++i)
    keys[i * block_size + slot] = {key[2 * i], key[2 * i + 1]};
  P* values = keys + ValuesOffset(head) + slot / 2 * head_size;
  const auto half = slot % 2 == 0 ? &P::even : &P::odd;
  for (int i = 0; i < head_size; ++i) values[i].*half = value[i];
}

const void* KvPool::Share(const KvHead& head, int position) const {
  return layout_.shape().fp8 ? ShareAs<Fp8Pair>(head, position) : ShareAs<Pair>(head, position);
}

template <typename P>
const void* KvPool::ShareAs(const KvHead& head, int position) const {
  return Keys<P>(head, position) + position % layout_.shape().block_size * HeadSize(head);
}

void KvPool::Load(const KvHead& head, int first, int count, const Kernels& kernels,
                  KvTile& tile) const {
  if (layout_.shape().fp8) return LoadAs(head, first, count, kernels.widen_strip, tile);
  LoadAs(head, first, count, kernels.fill_strip, tile);
}

template <typename P>
void KvPool::LoadAs(const KvHead& head, int first, int count,
                    void (*fill)(const P*, int, int, int, Pair*), KvTile& tile) const {
  const int block_size = layout_.shape().block_size;
  const int head_size = HeadSize(head);
  const int run = std::min(block_size, kStripCols);
  for (int key = 0; key < count; key += run) {
    const int slot = (first + key) % block_size;
    const P* keys = Keys<P>(head, first + key);
    fill(keys + slot, block_size, head_size / 2, run,
         &tile.keys[key / kStripCols][0][key % kStripCols]);
    const P* values = keys + ValuesOffset(head) + slot / 2 * head_size;
    for (int col = 0; col < head_size; col += kStripCols) {
      fill(values + col, head_size, run / 2, kStripCols, tile.values[col / kStripCols][key / 2]);
    }
  }
  if (count % 2 == 0) return;
  for (int i = 0; i < head_size; ++i)
    tile.values[i / kStripCols][count / 2][i % kStripCols].odd = {0};
}

}  // namespace baton::cpu
