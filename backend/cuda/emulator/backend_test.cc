// The op suite on the emulator, and what only this back end has: graphs, padding and split KV.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "backend/cuda/attention_plan.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/emulator/controls.h"
#include "backend/suite/fp8_rig.h"
#include "backend/suite/rig.h"
#include "base/testing.h"

namespace baton::suite {
namespace {

using gpu::emulator::CountCalls;

const Device kEmulator{"emulator", [](int /*threads*/) { return NewCudaBackend(); }};

INSTANTIATE_TEST_SUITE_P(Ops, BackendTest, testing::Values(kEmulator),
                         testing::PrintToStringParamName());

// Two layers of attention, without rotation, over one sequence of eleven partitions. Its rows come
// straight from a table, and the pool starts full of NaN. In a shard, `out` has their states.
class LongRig : public Rig {
 public:
  static constexpr int kLength = 10 * 64 + 5;
  static constexpr int kHeadSize = 64;
  static constexpr int kWidth = 4 * kHeadSize;  // Two queries, a key and a value.
  static constexpr int kBlocks = 600;

  explicit LongRig(ContextShard shard = {})
      : Rig(kEmulator),
        limits{kLength, 1, 1, kLength, 2, kLength, 64, {8, kHeadSize, {1, 1}}, 0, 0, shard} {
    const Matrix table = UploadMatrix({Random(kLength, kWidth, 1)});
    const Tensor norm = UploadFloats({Row(kWidth, 1.5)});
    Row no_angle(kHeadSize);
    std::fill_n(no_angle.begin(), kHeadSize / 2, 1);
    const RotaryParams rotary{.angles = UploadFloats(Rows(kLength, no_angle))};
    const Tensor residual = NewFloats(kLength, kWidth);
    qkv = NewOperand(kLength, kWidth);
    out = shard.ranks == 1 ? NewOperand(kLength, 2 * kHeadSize)
                           : NewFloats(kLength, 2 * StateFloats(kHeadSize));
    Start(limits, kBlocks, [=, this](StepShape shape) {
      backend().Embed(table, residual.FirstRows(shape.rows));
      backend().RmsNorm(residual.FirstRows(shape.rows), norm, 0, qkv.FirstRows(shape.rows));
      for (const int layer : {0, 1}) {
        backend().RotateAndStore(layer, rotary, qkv.FirstRows(shape.rows));
      }
      const auto attend = shard.ranks == 1 ? &Backend::Attend : &Backend::AttendShard;
      (backend().*attend)(1, qkv.FirstRows(shape.rows), out.FirstRows(shape.rows));
    });
    std::iota(all.blocks.begin(), all.blocks.end(), 0);
    staging = backend().kv().NewStaging(pool_bytes, Memory::kHost).value();
    std::fill_n(staging.get(), pool_bytes, std::byte{0xff});
    EXPECT_OK(backend().kv().Unpack(all, staging.get()));
  }

  // The last blocks of the pool, so that block 0 stays unused.
  Batch Positions(int first, int rows) const {
    Batch batch{.tokens = std::vector<TokenId>(rows),
                .chunks = {{0, rows, first, {all.blocks.rbegin(), all.blocks.rend() - 1}}}};
    std::iota(batch.tokens.begin(), batch.tokens.end(), first);
    return batch;
  }

  Rows Run(const Batch& batch, LayerListener listener = nullptr) {
    Step(batch, std::move(listener));
    return Download(out.FirstRows(static_cast<int>(batch.tokens.size())));
  }

  bool IsSplit(const Batch& batch) const {
    return gpu::PlaceChunks(batch.chunks, limits, 2 * gpu::emulator::kMultiprocessors)[0]
               .partials_per_row > 0;
  }

  std::vector<std::byte> PoolBytes() {
    EXPECT_OK(backend().kv().Pack(all, staging.get()));
    return {staging.get(), staging.get() + pool_bytes};
  }

  const StepLimits limits;
  const size_t pool_bytes = kBlocks * limits.kv.BlockBytes();
  KvRegion all{0, 2, std::vector<BlockId>(kBlocks)};
  Staging staging{nullptr, nullptr};
  Tensor qkv, out;
};

TEST(EmulatedBackendTest, SplitKvGivesTheUnsplitBitsInAGraphAndOutsideOne) {
  LongRig rig;
  const Batch prompt = rig.Positions(0, LongRig::kLength);
  ASSERT_FALSE(rig.IsSplit(prompt));
  const Rows whole = rig.Run(prompt);
  const Rows qkv = rig.Download(rig.qkv);
  EXPECT_TRUE(
      Near(Columns(whole, 64, 64),
           reference::Attend(Columns(qkv, 64, 64), Columns(qkv, 128, 64), Columns(qkv, 192, 64)),
           0.01, 0.01));

  // The second and third have rows on both sides of a partition's start.
  for (const auto& [first, rows] : {std::pair{644, 1}, {638, 5}, {540, 100}}) {
    const Batch batch = rig.Positions(first, rows);
    ASSERT_TRUE(rig.IsSplit(batch));
    const Rows expected(whole.begin() + first, whole.begin() + first + rows);
    const int64_t replays = CountCalls().replays;
    EXPECT_TRUE(Same(rig.Run(batch), expected)) << first;
    EXPECT_EQ(CountCalls().replays, replays + 1);
    rig.Run(rig.Positions(0, rows));
    EXPECT_TRUE(Same(rig.Run(batch, [](int /*layer*/) {}), expected)) << first;
    EXPECT_EQ(CountCalls().replays, replays + 2);
  }
}

TEST(EmulatedBackendTest, SplitKvGivesAShardsUnsplitStates) {
  LongRig rig({.ranks = 2, .rank = 1, .interleave = 128});
  const Batch prompt = rig.Positions(0, 400);
  ASSERT_FALSE(rig.IsSplit(prompt));
  const Rows whole = rig.Run(prompt);
  // One row, rows across a partition's start, another rank's rows, and a first row with no keys.
  for (const auto& [first, rows] : {std::pair{399, 1}, {190, 5}, {256, 8}, {127, 100}}) {
    const Batch batch = rig.Positions(first, rows);
    ASSERT_TRUE(rig.IsSplit(batch));
    const Rows expected(whole.begin() + first, whole.begin() + first + rows);
    EXPECT_TRUE(rig.Run(batch) == expected) << first;
    rig.Run(rig.Positions(0, rows));
    EXPECT_TRUE(rig.Run(batch, [](int /*layer*/) {}) == expected) << first;
  }
}

TEST(EmulatedBackendTest, RowsWithNoKeysAndPaddingGetTheEmptyState) {
  LongRig rig({.ranks = 2, .rank = 1, .interleave = 8});
  Row empty(2 * StateFloats(LongRig::kHeadSize));
  empty[LongRig::kHeadSize] = empty[empty.size() / 2 + LongRig::kHeadSize] = -INFINITY;
  rig.Run(rig.Positions(0, 16));
  for (const LayerListener& listener : {LayerListener(), LayerListener([](int /*layer*/) {})}) {
    ASSERT_FALSE(rig.Run(rig.Positions(8, 8))[7] == empty);
    rig.Run(rig.Positions(0, 5), listener);
    EXPECT_TRUE(rig.Download(rig.out.FirstRows(8)) == Rows(8, empty));
  }
}

TEST(EmulatedBackendTest, Fp8ProductsMatchFloat64OnAGpuThatMustWidenThem) {
  gpu::emulator::has_fp8_mma = false;
  const absl::Cleanup restore = [] { gpu::emulator::has_fp8_mma = true; };
  Fp8Rig(kEmulator, 224).ExpectFloat64Results();
}

TEST(EmulatedBackendTest, PaddedRowsWriteNoKv) {
  LongRig rig;
  rig.Run(rig.Positions(0, 8));  // Leaves metadata behind where the next step has padding.
  std::fill_n(rig.staging.get(), rig.pool_bytes, std::byte{0xff});
  ASSERT_OK(rig->kv().Unpack(rig.all, rig.staging.get()));
  rig.Run(rig.Positions(0, 5));
  const std::vector<std::byte> pool = rig.PoolBytes();
  const std::span halves(reinterpret_cast<const uint16_t*>(pool.data()), pool.size() / 2);
  // A key and a value, in two layers.
  EXPECT_EQ(halves.size() - std::ranges::count(halves, 0xffff), 5 * 4 * LongRig::kHeadSize);
}

TEST(EmulatedBackendTest, AnotherThreadCanPackEachLayerBeforeTheNextIsStored) {
  LongRig rig;
  std::vector<std::vector<std::byte>> pools = {rig.PoolBytes()};
  rig.Run(rig.Positions(0, 3),
          [&](int /*layer*/) { std::thread([&] { pools.push_back(rig.PoolBytes()); }).join(); });
  ASSERT_EQ(pools.size(), 3);
  EXPECT_TRUE(pools[1] != pools[0]);
  EXPECT_TRUE(pools[2] != pools[1]);
  EXPECT_TRUE(pools[2] == rig.PoolBytes());
}

TEST(EmulatedBackendTest, ARegionMayHaveMoreBlocksThanOneLaunchTakes) {
  static_assert(LongRig::kBlocks > gpu::kMaxBlocksPerCopy);
  LongRig rig;
  const std::span words(reinterpret_cast<uint32_t*>(rig.staging.get()), rig.pool_bytes / 4);
  std::iota(words.begin(), words.end(), 0);
  ASSERT_OK(rig->kv().Unpack(rig.all, rig.staging.get()));
  ASSERT_OK(rig->kv().Pack({1, 1, {LongRig::kBlocks - 1}}, rig.staging.get()));
  EXPECT_EQ(words[0], words.size() - rig.limits.kv.LayerBytes(1) / 4);
}

TEST(EmulatedBackendTest, StepsAndPackingAllocateNothing) {
  LongRig rig;
  const int64_t allocations = CountCalls().allocations;
  rig.Run(rig.Positions(0, 300));
  rig.Run(rig.Positions(300, 1));
  rig.PoolBytes();
  EXPECT_EQ(CountCalls().allocations, allocations);
}

TEST(EmulatedBackendTest, BadRequestsAreErrorsAndLeaveItWorking) {
  constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;
  LongRig rig;
  const Rows before = rig.Run(rig.Positions(0, 2));
  const Batch too_far = rig.Positions(LongRig::kLength - 1, 2);
  rig->Launch(too_far, nullptr);
  EXPECT_THAT(rig->Wait(), IsError(kInvalid, "limits"));
  std::vector<std::byte> pageable(rig.pool_bytes);
  EXPECT_THAT(rig->kv().Pack(rig.all, pageable.data()), IsError(kInvalid, "staging"));
  EXPECT_THAT(rig->kv().Pack({0, 1, {LongRig::kBlocks}}, rig.staging.get()),
              IsError(kInvalid, "pool"));
  EXPECT_TRUE(Same(rig.Run(rig.Positions(0, 2)), before));
}

}  // namespace
}  // namespace baton::suite
