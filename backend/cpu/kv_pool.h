// The KV pool in host memory, and the order of the elements inside it.
//
// One layer of a block holds each KV head in turn: its keys as Pair[head_size / 2, block_size],
// then its values as Pair[block_size / 2, head_size]. Both pair up along the dimension that
// attention sums over, so a tile becomes strips by plain copies. An FP8 pool has Fp8Pair in place
// of Pair. A packed part with only one slot has its values unpaired.
#pragma once

#include <memory>
#include <span>

#include "backend/cpu/kernels.h"
#include "backend/cpu/pages.h"
#include "backend/kv_store.h"

namespace baton::cpu {

inline const char* KvFormat(const KvShape& shape) {
  return shape.fp8 ? "cpu-fp8-pairs" : "cpu-bf16-pairs";
}

// One KV head of one sequence.
struct KvHead {
  int layer;
  int head;
  std::span<const BlockId> blocks;
};

// kTileKeys keys and values as strips.
struct alignas(64) KvTile {
  Pair keys[kTileKeys / kStripCols][kMaxHeadSize / 2][kStripCols];
  Pair values[kMaxHeadSize / kStripCols][kTileKeys / 2][kStripCols];
};

class KvPool final : public KvStore {
 public:
  // A block takes no memory until it is written.
  static absl::StatusOr<std::unique_ptr<KvPool>> Create(KvLayout layout);

  const KvLayout& layout() const override { return layout_; }
  const std::byte* data() const override { return pages_.get(); }
  absl::StatusOr<Staging> NewStaging(size_t bytes, Memory memory) override;
  absl::Status PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) override;
  absl::Status UnpackPart(const KvRegion& region, const KvPart& part,
                          const std::byte* staging) override;
  absl::Status Zero(const KvRegion& region) override;
  absl::Status CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                        const KvRegion& region) override;

  // What Store() takes, so that nothing is rounded twice.
  DType input_type() const { return layout_.shape().fp8 ? DType::kF32 : DType::kBf16; }
  // `key` and `value` are [head_size]. Threads may store to different slots at once.
  void Store(const KvHead& head, int position, const void* key, const void* value);

  // Loads `count` slots from `first`, a multiple of kTileKeys. Later keys are left arbitrary, and
  // so are later values, except that the one which completes the last pair is zero.
  void Load(const KvHead& head, int first, int count, const Kernels& kernels, KvTile& tile) const;

  // For prefetching: where a position's share of its head's bytes would start, if each slot of a
  // block had them in one piece.
  const void* Share(const KvHead& head, int position) const;

 private:
  KvPool(KvLayout layout, Pages pages);

  // P is the pool's kind of pair.
  template <typename P, typename Element>
  void StoreAs(const KvHead& head, int position, const Element* key, const Element* value);
  template <typename P>
  void LoadAs(const KvHead& head, int first, int count,
              void (*fill)(const P*, int, int, int, Pair*), KvTile& tile) const;
  template <typename P>
  const void* ShareAs(const KvHead& head, int position) const;

  // The keys of the block that holds `position`, and the distance from there to its values.
  template <typename P>
  P* Keys(const KvHead& head, int position) const;
  int ValuesOffset(const KvHead& head) const {
    return layout_.shape().block_size * HeadSize(head) / 2;
  }
  int HeadSize(const KvHead& head) const { return layout_.shape().HeadSize(head.layer); }

  // Calls copy(address in the pool, offset in staging, bytes) for each run of the part's bytes.
  template <typename Copy>
  absl::Status ForEachRun(const KvRegion& region, const KvPart& part, Copy copy);

  KvLayout layout_;
  Pages pages_;
};

}  // namespace baton::cpu
