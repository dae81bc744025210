// A KV pool that counts its copies, and can hold them up or fail them. Thread-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "backend/kv_store.h"

namespace baton::handoff {

// KV heads differ by layer, so that a size taken from the wrong layer shows. 2 KiB to 8 KiB a
// layer. A drafter adds layers with larger heads: "small" and "twin" one of 4 KiB, and "large" one
// of 4 KiB and one of 32 KiB.
KvShape TestShape(std::string_view drafter = "");

// `count` ids from `first`, falling, so that a block's id is never its place in the transfer.
std::vector<BlockId> SomeBlocks(BlockId first, int count);

class TestStore final : public KvStore {
 public:
  static constexpr int kBlocks = 256;

  // With `on_gpu`, the pool and device staging are on the GPU. Without, an IpcDouble can share it.
  // It holds that rank's part of blocks of the `whole` shape.
  explicit TestStore(const KvShape& whole, bool on_gpu = false, const RankLayout& ranks = {},
                     int rank = 0);

  const KvLayout& layout() const override { return layout_; }
  const std::byte* data() const override { return pool_.get(); }
  absl::StatusOr<Staging> NewStaging(size_t bytes, Memory memory) override;
  // A head's bytes are those of each slot in turn.
  absl::Status PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) override;
  absl::Status UnpackPart(const KvRegion& region, const KvPart& part,
                          const std::byte* staging) override;
  absl::Status Zero(const KvRegion& region) override;
  absl::Status CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                        const KvRegion& region) override;

  // The bytes depend on the seed, the layer and the block's place in `blocks`, but not on its id
  // or on how the block is cut over ranks.
  void Fill(std::span<const BlockId> blocks, uint64_t seed);
  void FillLayer(std::span<const BlockId> blocks, uint64_t seed, int layer);
  bool Holds(std::span<const BlockId> blocks, uint64_t seed) const;
  // The same in the model's layers, and zeros in the draft layers.
  bool HoldsWithoutDraft(std::span<const BlockId> blocks, uint64_t seed) const;

  // How many times a layer of one of `blocks` has been copied or zeroed.
  int Copies(std::span<const BlockId> blocks) const;
  int allocations() const;

  // While held, a copy waits before it touches anything.
  void HoldCopies(bool hold);
  void AwaitHeldCopy() const;
  void FailCopies();

 private:
  template <typename Copy>
  absl::Status ForEachBlock(const KvRegion& region, const Copy& copy);
  template <typename Copy>
  absl::Status ForEachRun(const KvRegion& region, const KvPart& part, const Copy& copy);
  std::vector<uint64_t> Contents(uint64_t seed, int layer, size_t place) const;
  bool Matches(std::span<const BlockId> blocks, uint64_t seed, int filled_layers) const;
  std::byte* At(int layer, BlockId block) const {
    return pool_.get() + layout_.Offset(layer, block);
  }
  void CopyBytes(void* to, const void* from, size_t bytes) const;

  const KvShape whole_;
  const RankLayout ranks_;
  const int rank_;
  const KvLayout layout_;
  const bool on_gpu_;
  mutable absl::Mutex mutex_;
  const Staging pool_;
  std::vector<int> copies_;  // [blocks]
  int allocations_ = 0;
  bool copies_may_run_ = true;
  bool copy_is_held_ = false;
  bool copies_fail_ = false;
};

}  // namespace baton::handoff
