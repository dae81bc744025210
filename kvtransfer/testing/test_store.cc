#include "kvtransfer/testing/test_store.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <random>

#include "base/status.h"
#include "kvtransfer/testing/ipc_double.h"
#include "kvtransfer/testing/test_gpu.h"

namespace baton::handoff {
namespace {

constexpr int kMaxLayers = 8;

}  // namespace

KvShape TestShape(std::string_view drafter) {
  KvShape shape{.block_size = 8, .head_size = 64, .kv_heads = {4, 1, 1, 2, 1, 4}};
  if (drafter.empty()) return shape;
  shape.draft_head_size = 128;
  shape.draft_layers = drafter == "large" ? 2 : 1;
  shape.kv_heads.push_back(1);
  if (drafter == "large") shape.kv_heads.push_back(8);
  return shape;
}

std::vector<BlockId> SomeBlocks(BlockId first, int count) {
  std::vector<BlockId> blocks(count);
  for (int i = 0; i < count; ++i) blocks[i] = first + count - 1 - i;
  return blocks;
}

TestStore::TestStore(const KvShape& whole, bool on_gpu, const RankLayout& ranks, int rank)
    : whole_(whole),
      ranks_(ranks),
      rank_(rank),
      layout_(ranks.RankShape(whole), kBlocks),
      on_gpu_(on_gpu),
      pool_(on_gpu ? NewGpuStaging(layout_.bytes()) : NewSharableMemory(layout_.bytes())),
      copies_(kBlocks) {}

absl::StatusOr<Staging> TestStore::NewStaging(size_t bytes, Memory memory) {
  {
    const absl::MutexLock lock(mutex_);
    ++allocations_;
  }
  if (on_gpu_ && memory == Memory::kDevice) return NewGpuStaging(bytes);
  return Staging(new std::byte[bytes](), [](std::byte* staging) { delete[] staging; });
}

template <typename Copy>
absl::Status TestStore::ForEachBlock(const KvRegion& region, const Copy& copy) {
  const absl::MutexLock lock(mutex_);
  copy_is_held_ = true;
  mutex_.Await(absl::Condition(&copies_may_run_));
  copy_is_held_ = false;
  if (copies_fail_) return absl::InternalError("the device is lost");
  RETURN_IF_ERROR(CheckRegion(layout_, region));
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    for (size_t place = 0; place < region.blocks.size(); ++place) {
      copy(At(layer, region.blocks[place]), layout_.shape().LayerBytes(layer), layer, place);
      ++copies_[region.blocks[place]];
    }
  }
  return absl::OkStatus();
}

template <typename Copy>
absl::Status TestStore::ForEachRun(const KvRegion& region, const KvPart& part, const Copy& copy) {
  RETURN_IF_ERROR(CheckRegion(layout_, region, part));
  const KvShape& shape = layout_.shape();
  return ForEachBlock(region, [&](std::byte* block, size_t bytes, int layer, size_t /*place*/) {
    const size_t slot_bytes = bytes / shape.kv_heads[layer] / shape.block_size;
    const IndexRange heads = part.Heads(shape, layer);
    block += slot_bytes * heads.first * shape.block_size;
    const int rows = heads.count * shape.block_size / part.slots.ranks;
    const int run = part.slots.ranks == 1 ? rows : part.slots.interleave;
    for (int row = 0; row < rows; row += run) {
      copy(block + part.slots.Position(row) * slot_bytes, run * slot_bytes);
    }
  });
}

absl::Status TestStore::PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) {
  return ForEachRun(region, part, [&](const std::byte* run, size_t bytes) {
    CopyBytes(staging, run, bytes);
    staging += bytes;
  });
}

absl::Status TestStore::UnpackPart(const KvRegion& region, const KvPart& part,
                                   const std::byte* staging) {
  return ForEachRun(region, part, [&](std::byte* run, size_t bytes) {
    CopyBytes(run, staging, bytes);
    staging += bytes;
  });
}

absl::Status TestStore::Zero(const KvRegion& region) {
  return ForEachBlock(region, [&](std::byte* block, size_t bytes, auto... /*where*/) {
    CopyBytes(block, std::vector<std::byte>(bytes).data(), bytes);
  });
}

absl::Status TestStore::CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                                 const KvRegion& region) {
  RETURN_IF_ERROR(CheckCopy(layout_, peer, sources, region));
  return ForEachBlock(region, [&](std::byte* block, size_t bytes, int layer, size_t place) {
    CopyBytes(block, peer.data + peer.layout.Offset(layer, sources[place]), bytes);
  });
}

void TestStore::CopyBytes(void* to, const void* from, size_t bytes) const {
  if (on_gpu_) return CopyOnGpu(to, from, bytes);
  std::memcpy(to, from, bytes);
}

std::vector<uint64_t> TestStore::Contents(uint64_t seed, int layer, size_t place) const {
  const size_t all = whole_.LayerBytes(layer) / sizeof(uint64_t);
  const size_t per_slot = all / whole_.kv_heads[layer] / whole_.block_size;
  const IndexRange heads = ranks_.Heads(rank_, whole_.kv_heads[layer]);
  std::mt19937_64 random((seed * kMaxLayers + layer) * kBlocks + place);
  random.discard(per_slot * heads.first * whole_.block_size);
  std::vector<uint64_t> words;
  for (int slot = 0; slot < heads.count * whole_.block_size; ++slot) {
    if (ranks_.Positions(rank_).Holds(slot % whole_.block_size)) {
      std::generate_n(std::back_inserter(words), per_slot, std::ref(random));
    } else {
      random.discard(per_slot);
    }
  }
  return words;
}

void TestStore::Fill(std::span<const BlockId> blocks, uint64_t seed) {
  for (int layer = 0; layer < layout_.shape().num_layers(); ++layer) FillLayer(blocks, seed, layer);
}

void TestStore::FillLayer(std::span<const BlockId> blocks, uint64_t seed, int layer) {
  const absl::MutexLock lock(mutex_);
  for (size_t place = 0; place < blocks.size(); ++place) {
    CopyBytes(At(layer, blocks[place]), Contents(seed, layer, place).data(),
              layout_.shape().LayerBytes(layer));
  }
}

bool TestStore::Holds(std::span<const BlockId> blocks, uint64_t seed) const {
  return Matches(blocks, seed, layout_.shape().num_layers());
}

bool TestStore::HoldsWithoutDraft(std::span<const BlockId> blocks, uint64_t seed) const {
  return Matches(blocks, seed, layout_.shape().target_layers());
}

bool TestStore::Matches(std::span<const BlockId> blocks, uint64_t seed, int filled_layers) const {
  const absl::MutexLock lock(mutex_);
  const KvShape& shape = layout_.shape();
  for (int layer = 0; layer < shape.num_layers(); ++layer) {
    const std::vector<uint64_t> zeros(shape.LayerBytes(layer) / sizeof(uint64_t));
    std::vector<uint64_t> found(zeros.size());
    for (size_t place = 0; place < blocks.size(); ++place) {
      CopyBytes(found.data(), At(layer, blocks[place]), shape.LayerBytes(layer));
      if (found != (layer < filled_layers ? Contents(seed, layer, place) : zeros)) {
        return false;
      }
    }
  }
  return true;
}

int TestStore::Copies(std::span<const BlockId> blocks) const {
  const absl::MutexLock lock(mutex_);
  int copies = 0;
  for (const BlockId block : blocks) copies += copies_[block];
  return copies;
}

int TestStore::allocations() const {
  const absl::MutexLock lock(mutex_);
  return allocations_;
}

void TestStore::HoldCopies(bool hold) {
  const absl::MutexLock lock(mutex_);
  copies_may_run_ = !hold;
}

void TestStore::AwaitHeldCopy() const {
  const absl::MutexLock lock(mutex_, absl::Condition(&copy_is_held_));
}

void TestStore::FailCopies() {
  const absl::MutexLock lock(mutex_);
  copies_fail_ = true;
}

}  // namespace baton::handoff
