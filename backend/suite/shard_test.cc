// The ops that ranks use, with the test in the place of the collectives.
#include <functional>

#include "absl/strings/str_cat.h"
#include "backend/suite/attention_rig.h"
#include "base/testing.h"

namespace baton::suite {
namespace {

constexpr int kLength = AttentionRig::kMaxLength;

// Folds states of kLength rows each.
Rows Fold(const Device& device, const AttentionShape& shape, const Rows& states) {
  Rig rig(device);
  const Tensor parts = rig.UploadFloats(states);
  const Tensor out = rig.NewOperand(kLength, shape.heads * shape.kv.head_size);
  const StepLimits limits{.max_rows = kLength,
                          .max_chunks = 1,
                          .max_samples = 1,
                          .max_positions = kLength,
                          .num_heads = shape.heads,
                          .vocab_size = 32,
                          .partition_size = AttentionRig::kPartitionSize,
                          .kv = shape.kv,
                          .shard = shape.shard};
  Batch batch = PlainBatch(std::vector<TokenId>(kLength));
  const int blocks = KvShape{shape.kv.block_size * shape.shard.ranks}.BlocksFor(kLength);
  batch.chunks[0].blocks.resize(blocks);
  rig.Start(limits, blocks, [&](StepShape step) {
    rig->FoldShards(0, parts.FirstRows(step.rows * shape.shard.ranks), out.FirstRows(step.rows));
  });
  rig.Step(batch);
  return rig.Download(out);
}

struct Folded {
  Rows actual;
  Rows expected;
};

// Runs sequence 0 on each shard in turn.
Folded RunShards(const Device& device, AttentionShape shape,
                 const std::function<void(AttentionRig&)>& run) {
  Rows states;
  Folded result;
  for (int rank = 0; rank < shape.shard.ranks; ++rank) {
    shape.shard.rank = rank;
    AttentionRig rig(device, shape);
    rig.ShuffleBlocks();
    run(rig);
    states.insert(states.end(), rig.attended(0).begin(), rig.attended(0).end());
    if (rank == 0) result.expected = rig.ExpectedAttended(0);
  }
  result.actual = Fold(device, shape, states);
  return result;
}

void RunWhole(AttentionRig& rig) { rig.Run({{0, kLength}}); }

// With runs of 128, the last of four shards never has a key.
TEST_P(BackendTest, FoldedShardsMatchFloat64) {
  const AttentionShape shapes[] = {
      {.heads = 2, .kv = {16, 64, {1}}, .shard = {2, 0, 1}},
      {.heads = 2, .kv = {16, 128, {2}}, .shard = {4, 0, 16}},
      {.heads = 1, .kv = {128, 64, {1}}, .shard = {4, 0, 128}},
      {.heads = 2,
       .kv = {.block_size = 8, .head_size = 64, .kv_heads = {1}, .fp8 = true, .scales = {{2, 3}}},
       .shard = {2, 0, 4}}};
  for (const AttentionShape& shape : shapes) {
    SCOPED_TRACE(absl::StrCat(shape.shard.ranks, " shards, runs of ", shape.shard.interleave));
    const Folded folded = RunShards(GetParam(), shape, RunWhole);
    EXPECT_TRUE(Near(folded.actual, folded.expected, shape.kv.fp8 ? 0.1 : 0.02, 1.0 / 128));
  }
}

TEST_P(BackendTest, ShardsGiveTheSameBitsInAnyChunksAndBatches) {
  for (const ContextShard shard : {ContextShard{2, 0, 1}, ContextShard{4, 0, 16}}) {
    const AttentionShape shape{.heads = 2, .kv = {16, 64, {1}}, .shard = shard};
    const Folded pieces = RunShards(GetParam(), shape, [](AttentionRig& rig) {
      rig.RunInChunks(0, 3, 1);  // Whole steps in which some shards have no key.
      rig.Run({{1, 1}, {0, 11}});
      rig.Run({{0, 4}, {1, 40}});  // Rows on both sides of a shard's first key.
      rig.Run({{0, kLength - 24}});
      rig.Run({{2, 1}, {0, 4}});
      rig.RunInChunks(0, 2, 1);
    });
    EXPECT_TRUE(Same(pieces.actual, RunShards(GetParam(), shape, RunWhole).actual));
  }
}

TEST_P(BackendTest, ATableGivesZerosForTokensOfOtherRanks) {
  Rig rig(GetParam());
  const Rows values = rig.Random(32, 32, 1);
  Matrix table = rig.UploadMatrix({values});
  table.first_output = 32;
  const Tensor residual = rig.UploadFloats(rig.Random(4, 32, 1));
  rig.StartPlain(4, 96, [&](StepShape step) { rig->Embed(table, residual.FirstRows(step.rows)); });
  rig.Step(PlainBatch({31, 32, 63, 64}));
  EXPECT_TRUE(Same(rig.Download(residual), {Row(32), values[0], values[31], Row(32)}));
}

TEST_P(BackendTest, PartsAreSummedInTheirOrderAndThenAdded) {
  Rig rig(GetParam());
  constexpr double kBig = 1 << 24;  // Adding 1 to it does nothing.
  const Tensor parts = rig.UploadFloats({{kBig, 1, 1, kBig}, {1, 1, 2, -kBig}, {1, kBig, 3, 0}});
  const Tensor ones = rig.UploadFloats({Row(4, 1)});
  const Tensor stored = rig.UploadFloats({Row(4, 7)});
  const Tensor added = rig.NewFloats(1, 4);
  rig.StartPlain(1, 32, [&](StepShape /*step*/) {
    rig->SumParts(parts, /*add=*/false, stored);
    rig->SumParts(ones, /*add=*/false, added);
    rig->SumParts(parts, /*add=*/true, added);
  });
  rig.Step(PlainBatch({0}));
  EXPECT_TRUE(Same(rig.Download(stored), {{kBig, kBig + 2, 6, 0}}));
  EXPECT_TRUE(Same(rig.Download(added), {{kBig, kBig + 4, 7, 1}}));
}

TEST_P(BackendTest, ColumnsAreJoinedAsFarAsTheyAreWanted) {
  Rig rig(GetParam());
  const Rows values = rig.Random(6, 32, 1);
  const Tensor parts = rig.UploadFloats(values);
  const Tensor joined = rig.NewFloats(2, 37);
  rig.StartPlain(2, 32, [&](StepShape /*step*/) { rig->JoinColumns(parts, joined); });
  rig.Step(PlainBatch({0, 0}));
  const Rows result = rig.Download(joined);
  EXPECT_TRUE(Same(Columns(result, 0, 32), {values[0], values[1]}));
  EXPECT_TRUE(Same(Columns(result, 32, 5), Columns({values[2], values[3]}, 0, 5)));
}

}  // namespace
}  // namespace baton::suite
