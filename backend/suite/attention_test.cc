// Rotation, attention and the KV pool.
#include "absl/strings/str_cat.h"
#include "backend/suite/attention_rig.h"
#include "base/testing.h"

namespace baton::suite {
namespace {

constexpr int kLength = AttentionRig::kMaxLength;

const AttentionShape kTwoLayers{.heads = 4, .kv = {16, 64, {2, 1}}};

// The first layer's largest values saturate, and most of the second's keys and values are
// subnormal.
AttentionShape Fp8Shape(int head_size, int block_size = 16) {
  return {4,
          {.block_size = block_size,
           .head_size = head_size,
           .kv_heads = {2, 1},
           .fp8 = true,
           .scales = {{0.37F, 0.006F}, {60, 100}}}};
}

// Sequence 0 alone and in one chunk.
Rows Whole(const Device& device, const AttentionShape& shape) {
  AttentionRig rig(device, shape, 1);
  rig.Run({{0, kLength}});
  return rig.attended(0);
}

// A prompt and then single rows, since a back end may have a kernel for each.
void ExpectFloat64Results(const Device& device, const AttentionShape& shape, int length = kLength) {
  AttentionRig rig(device, shape);
  rig.ShuffleBlocks();
  rig.Run({{0, length - 2}});
  rig.RunInChunks(0, 2, 1);
  EXPECT_TRUE(Near(rig.queries(0), rig.ExpectedQueries(0), 1e-5, 2 * rig.OperandError()));
  // A key or value next to a rounding boundary may be stored one BF16 step from the reference's.
  EXPECT_TRUE(Near(rig.attended(0), rig.ExpectedAttended(0), 0.02, 2 * rig.OperandError()));
}

TEST_P(BackendTest, AttentionMatchesFloat64ForEachHeadSizeAndGroupSize) {
  for (const int head_size : {64, 128}) {
    for (const auto& [heads, kv_heads] : {std::pair{2, 2}, {6, 2}, {7, 1}}) {
      SCOPED_TRACE(absl::StrCat(heads, " heads of ", head_size, " on ", kv_heads));
      ExpectFloat64Results(GetParam(), {heads, {16, head_size, {kv_heads}}});
    }
  }
}

TEST_P(BackendTest, AttentionMatchesFloat64With64HeadsOnOneKvHead) {
  ExpectFloat64Results(GetParam(), {64, {16, 64, {1}}}, AttentionRig::kPartitionSize + 3);
}

TEST_P(BackendTest, AttentionMatchesFloat64WhenLayersDifferInKvHeads) {
  ExpectFloat64Results(GetParam(), {8, {16, 64, {8, 1}}});
  ExpectFloat64Results(GetParam(), {8, {16, 64, {1, 8}}});
}

TEST_P(BackendTest, BiasAndHeadNormsMatchFloat64) {
  ExpectFloat64Results(GetParam(), {.bias = true}, 40);
  ExpectFloat64Results(GetParam(), {.kv = {16, 128, {3}}, .norms = true}, 40);
  ExpectFloat64Results(GetParam(), {.bias = true, .norms = true}, 40);
}

TEST_P(BackendTest, AttentionGivesTheSameBitsForEveryChunking) {
  for (const AttentionShape& shape : {kTwoLayers, AttentionShape{7, {16, 128, {1}}}}) {
    const Rows whole = Whole(GetParam(), shape);
    for (const int chunk : {1, 5, 64, 129}) {
      AttentionRig rig(GetParam(), shape);
      rig.RunInChunks(0, kLength, chunk);
      EXPECT_TRUE(Same(rig.attended(0), whole)) << shape.heads << " heads, chunks of " << chunk;
    }
  }
}

TEST_P(BackendTest, AttentionGivesTheSameBitsBesideOtherSequences) {
  AttentionRig rig(GetParam(), kTwoLayers);
  rig.Run({{1, 200}, {0, 127}, {2, 1}});
  rig.Run({{0, 1}, {1, 1}, {2, 1}, {3, 1}});
  rig.Run({{3, 150}, {2, 3}, {1, 100}, {0, 1}});
  rig.Run({{2, 1}, {0, kLength - 130}, {1, 1}});
  rig.Run({{3, 1}, {1, 1}, {0, 1}});
  EXPECT_TRUE(Same(rig.attended(0), Whole(GetParam(), kTwoLayers)));
  for (const int other : {1, 2, 3}) {
    AttentionRig alone(GetParam(), kTwoLayers);
    alone.Run({{other, static_cast<int>(rig.attended(other).size())}});
    EXPECT_TRUE(Same(rig.attended(other), alone.attended(other))) << other;
  }
}

TEST_P(BackendTest, AttentionGivesTheSameBitsForAnyBlockSizeAndPlacement) {
  AttentionShape shape;
  const Rows whole = Whole(GetParam(), shape);
  for (const int block_size : {8, 16, 32, 64, 256}) {
    shape.kv.block_size = block_size;
    AttentionRig rig(GetParam(), shape);
    rig.ShuffleBlocks();
    rig.RunInChunks(0, kLength, 161);
    EXPECT_TRUE(Same(rig.attended(0), whole)) << block_size;
  }
}

TEST_P(BackendTest, AttentionGivesTheSameBitsOnAnyNumberOfThreads) {
  const Rows whole = Whole(GetParam(), {});
  for (const int threads : {1, 3, 16}) {
    AttentionRig rig(GetParam(), {}, threads);
    rig.RunInChunks(0, kLength, 161);
    EXPECT_TRUE(Same(rig.attended(0), whole)) << threads;
  }
}

// No back end splits a chunk of over 128 rows on one thread. With few rows and many threads, all
// do.
TEST_P(BackendTest, DraftsAcrossAPartitionEdgeGiveTheUnsplitBitsBesidePromptRows) {
  constexpr int kRows = 5;
  for (const int first : {0, 126, 255, 1021, 8190, 32638, 32768 - kRows}) {
    const AttentionShape shape{.heads = 1, .kv = {16, 64, {1}}, .max_length = first + 32};
    const int skipped_blocks = std::max(first - 128, 0) / 16;
    const int rows_before = first - 16 * skipped_blocks;
    AttentionRig unsplit(GetParam(), shape, 1);
    unsplit.SkipOverRandomKv(0, skipped_blocks);
    unsplit.Run({{0, rows_before + kRows}});

    AttentionRig split(GetParam(), shape, 8);
    split.ShuffleBlocks();
    split.SkipOverRandomKv(0, skipped_blocks);
    if (rows_before > 0) split.Run({{0, rows_before}});
    split.Run({{1, 20}, {0, kRows}, {2, 1}});
    EXPECT_TRUE(Same(split.attended(0), unsplit.attended(0))) << "from position " << first;
  }
}

void ExpectPackedKvToContinue(const Device& device, const AttentionShape& shape) {
  constexpr int kPrompt = 299;
  AttentionRig prefill(device, shape);
  AttentionRig decode(device, shape);
  decode.ShuffleBlocks();
  std::vector<int> layers;
  prefill.Run({{0, kPrompt}}, [&](int layer) {
    layers.push_back(layer);
    decode.Unpack({layer, 1, decode.blocks(0)}, prefill.Pack({layer, 1, prefill.blocks(0)}));
  });
  EXPECT_THAT(layers, testing::ElementsAre(0, 1));
  decode.Skip(0, kPrompt);
  decode.RunInChunks(0, kLength - kPrompt, 1);
  const Rows whole = Whole(device, shape);
  EXPECT_TRUE(Same(decode.attended(0), {whole.begin() + kPrompt, whole.end()}));
}

TEST_P(BackendTest, KvPackedAsLayersFinishContinuesOnAnotherBackend) {
  ExpectPackedKvToContinue(GetParam(), kTwoLayers);
}

TEST_P(BackendTest, Fp8KvIsHalfTheBytesAndContinuesOnAnotherBackend) {
  EXPECT_EQ(2 * Fp8Shape(64).kv.BlockBytes(), kTwoLayers.kv.BlockBytes());
  ExpectPackedKvToContinue(GetParam(), Fp8Shape(64));
}

TEST_P(BackendTest, Fp8KvMatchesFloat64OnRoundedKeysAndValues) {
  for (const int head_size : {64, 128}) ExpectFloat64Results(GetParam(), Fp8Shape(head_size));
}

// Few rows on many threads split the KV, and the whole prompt on one thread does not.
TEST_P(BackendTest, Fp8KvGivesTheSameBitsInAnyChunksBlocksAndSplit) {
  for (const auto& [head_size, block_size] : {std::pair{64, 8}, {128, 256}}) {
    AttentionRig rig(GetParam(), Fp8Shape(head_size, block_size), 16);
    rig.ShuffleBlocks();
    rig.Run({{1, 20}, {0, 61}});
    rig.Run({{0, 192}, {2, 1}});
    rig.Run({{1, 1}, {0, 5}});
    rig.Run({{0, kLength - 260}});
    rig.RunInChunks(0, 2, 1);
    EXPECT_TRUE(Same(rig.attended(0), Whole(GetParam(), Fp8Shape(head_size)))) << head_size;
  }
}

std::vector<std::byte> RandomBytes(size_t count) {
  std::mt19937 random(count);
  std::vector<std::byte> bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

TEST_P(BackendTest, RegionsArePackedLayerByLayerAndTouchNothingElse) {
  const KvShape shape{8, 64, {1, 4, 2}};
  AttentionRig rig(GetParam(), {4, shape});
  const KvRegion region{1, 2, {9, 2, 3}};
  const std::vector<std::byte> bytes = RandomBytes(3 * shape.RunBytes(1, 2));
  rig.Unpack(region, bytes);
  EXPECT_TRUE(rig.Pack(region) == bytes);

  const auto piece = bytes.begin() + 3 * shape.LayerBytes(1) + shape.LayerBytes(2);
  EXPECT_TRUE(rig.Pack({2, 1, {2}}) == std::vector(piece, piece + shape.LayerBytes(2)));
  for (const KvRegion& other : {KvRegion{0, 1, region.blocks}, KvRegion{0, 3, {1, 4, 8, 10}}}) {
    const std::vector<std::byte> found = rig.Pack(other);
    EXPECT_TRUE(found == std::vector(found.size(), std::byte{0xff}));
  }
}

TEST_P(BackendTest, ZeroingARegionTouchesNothingElse) {
  const KvShape shape{8, 64, {1, 4, 2}};
  AttentionRig rig(GetParam(), {4, shape});
  ASSERT_OK(rig->kv().Zero({1, 2, {9, 2}}));
  EXPECT_TRUE(rig.Pack({1, 2, {9, 2}}) == std::vector<std::byte>(2 * shape.RunBytes(1, 2)));
  for (const KvRegion& other : {KvRegion{0, 1, {9, 2}}, KvRegion{0, 3, {1, 3, 8, 10}}}) {
    const std::vector<std::byte> found = rig.Pack(other);
    EXPECT_TRUE(found == std::vector(found.size(), std::byte{0xff}));
  }
  EXPECT_FALSE(rig->kv().Zero({2, 2, {0}}).ok());
}

TEST_P(BackendTest, BlocksAreCopiedStraightFromAPoolOfAnotherSize) {
  AttentionRig from(GetParam(), {4, {8, 64, {1, 4, 2}}});
  AttentionRig to(GetParam(), {4, {8, 64, {4, 4, 2, 1}}});
  const PeerPool peer{from->kv().data(), from->kv().layout()};
  const std::vector<std::byte> bytes = RandomBytes(3 * peer.layout.shape().RunBytes(1, 2));
  from.Unpack({1, 2, {9, 2, 3}}, bytes);
  const KvRegion region{1, 2, {0, 7, 5}};
  ASSERT_OK(to->kv().CopyFrom(peer, {9, 2, 3}, region));
  EXPECT_TRUE(to.Pack(region) == bytes);

  const auto refused = IsError(absl::StatusCode::kInvalidArgument, "no such blocks");
  EXPECT_THAT(to->kv().CopyFrom(peer, {9, 2}, region), refused);
  EXPECT_THAT(to->kv().CopyFrom(peer, {9, 2, peer.layout.num_blocks()}, region), refused);
  EXPECT_THAT(to->kv().CopyFrom(peer, {9}, {0, 1, {0}}), refused) << "a layer of another size";
  EXPECT_THAT(to->kv().CopyFrom(peer, {9}, {3, 1, {0}}), refused) << "a layer that it lacks";
}

TEST_P(BackendTest, BlocksMoveThroughDeviceStaging) {
  AttentionRig rig(GetParam(), kTwoLayers);
  const KvRegion from{0, 2, {5, 1}};
  const KvRegion to{0, 2, {0, 7}};
  const std::vector<std::byte> bytes = RandomBytes(2 * kTwoLayers.kv.BlockBytes());
  rig.Unpack(from, bytes);
  ASSERT_OK_AND_ASSIGN(const Staging staging, rig->kv().NewStaging(bytes.size(), Memory::kDevice));
  ASSERT_OK(rig->kv().Pack(from, staging.get()));
  ASSERT_OK(rig->kv().Unpack(to, staging.get()));
  EXPECT_TRUE(rig.Pack(to) == bytes);
}

}  // namespace
}  // namespace baton::suite
