// Buckets, attention tiles and the packed step, at the sizes of real models.
#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "backend/cuda/attention_plan.h"
#include "backend/cuda/buckets.h"
#include "backend/cuda/step_layout.h"
#include "base/testing.h"

namespace baton::gpu {
namespace {

using testing::ElementsAre;

constexpr int kH100Blocks = 264;
constexpr int kPoolBlocks = 8192;

StepLimits Limits(int heads = 32, std::vector<int> kv_heads = {8}) {
  return {.max_rows = 8192,
          .max_chunks = 200,
          .max_samples = 200,
          .max_positions = 131072,
          .num_heads = heads,
          .vocab_size = 1000,
          .partition_size = 256,
          .kv = {16, 128, std::move(kv_heads)}};
}

void AddChunk(Batch& batch, int position, int rows) {
  Chunk& chunk = batch.chunks.emplace_back(batch.tokens.size(), rows, position);
  chunk.blocks.resize(Limits().kv.BlocksFor(position + rows));
  std::iota(chunk.blocks.begin(), chunk.blocks.end(), 0);
  batch.tokens.resize(batch.tokens.size() + rows, 7);
}

std::vector<int> PartialsPerRow(const Batch& batch) {
  std::vector<int> partials;
  for (const ChunkPlace& place : PlaceChunks(batch.chunks, Limits(), kH100Blocks)) {
    partials.push_back(place.partials_per_row);
  }
  return partials;
}

TEST(BucketsTest, EveryCountPadsALittleToAListedBucket) {
  for (const int limit : {1, 31, 600, 8192}) {
    const std::vector<int> buckets = Buckets(limit);
    EXPECT_EQ(buckets.back(), limit);
    for (int count = 1; count <= limit; ++count) {
      ASSERT_EQ(Bucket(count, limit), *std::ranges::lower_bound(buckets, count));
      ASSERT_LT(Bucket(count, limit) - count, std::max(64, count / 16));
    }
  }
  EXPECT_EQ(Bucket(0, 8), 0);
  EXPECT_EQ(Bucket(1, 8), 1);
}

TEST(BucketsTest, EveryDecodeStepHasAGraphWhoseProductsWereTuned) {
  const StepLimits limits = Limits();
  std::map<int, int> recorded;
  for (const StepShape shape : GraphShapes(limits)) recorded[shape.rows] = shape.samples;
  for (int rows = 1; rows <= limits.max_chunks; ++rows) {
    const std::optional<StepShape> graph = GraphShapeFor({rows, rows}, limits);
    ASSERT_TRUE(graph.has_value());
    EXPECT_GE(graph->samples, rows);
    EXPECT_EQ(recorded.at(graph->rows), graph->samples);
    EXPECT_THAT(Buckets(limits.max_rows), testing::Contains(graph->rows));
    EXPECT_THAT(Buckets(limits.max_samples), testing::Contains(graph->samples));
  }
  EXPECT_FALSE(GraphShapeFor({257, 1}, limits).has_value());
  EXPECT_FALSE(GraphShapeFor({1, 2}, limits).has_value());
}

TEST(AttentionPlanTest, SplitsOnlyChunksThatWouldFinishLate) {
  Batch alone;
  AddChunk(alone, 32767, 1);
  AddChunk(alone, 255, 1);
  EXPECT_THAT(PartialsPerRow(alone), ElementsAre(128, 0));

  Batch beside_a_prompt;
  AddChunk(beside_a_prompt, 0, 4096);
  AddChunk(beside_a_prompt, 1000, 1);
  AddChunk(beside_a_prompt, 100000, 1);
  EXPECT_THAT(PartialsPerRow(beside_a_prompt), ElementsAre(0, 0, 391));
}

// Each query must meet every key up to its own once, and each partial must have one writer.
void ExpectExactCover(const Batch& batch, const StepLimits& limits, int kv_heads) {
  const int rows = static_cast<int>(batch.tokens.size());
  const int group = limits.num_heads / kv_heads;
  const std::vector<ChunkPlace> places = PlaceChunks(batch.chunks, limits, kH100Blocks);
  std::vector<AttentionTile> tiles = CutTiles(batch.chunks, places, limits, kv_heads);
  ASSERT_LE(tiles.size(), MaxTiles(limits, rows, kv_heads));
  std::ranges::sort(tiles, {}, &AttentionTile::first_key);
  std::vector<int> keys_met(rows * group);
  std::vector<int> writers(MaxPartials(limits, rows) * group);
  for (const AttentionTile& tile : tiles) {
    ASSERT_EQ(tile.first_key % limits.partition_size, 0);
    ASSERT_LT(tile.first_key, tile.end_key);
    for (int query = tile.first_query; query < tile.first_query + tile.num_queries; ++query) {
      ASSERT_EQ(std::exchange(keys_met.at(tile.first_row * group + query), tile.end_key),
                tile.first_key);
      if (tile.partials_per_row == 0) continue;
      const int partial = tile.first_partial + query / group * tile.partials_per_row;
      ASSERT_EQ(++writers.at(partial * group + query % group), 1);
    }
  }
  for (const Chunk& chunk : batch.chunks) {
    for (int query = 0; query < chunk.num_rows * group; ++query) {
      const int met = keys_met[chunk.first_row * group + query];
      ASSERT_GE(met, limits.shard.Count(chunk.first_position + query / group + 1));
      ASSERT_LE(met, limits.shard.Count(chunk.first_position + chunk.num_rows));
    }
  }
}

TEST(AttentionPlanTest, TilesCoverRandomStepsExactlyAndFitTheirBuffers) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    Batch batch;
    const auto up_to = [&](int bits) {
      return static_cast<int>(random() % (2 << random() % bits));
    };
    for (int chunks = 1 + up_to(4); chunks > 0; --chunks) AddChunk(batch, up_to(16), 1 + up_to(8));
    SCOPED_TRACE(round);
    StepLimits limits = Limits(84, {12, 1, 84});
    for (const ContextShard shard : {ContextShard{}, {4, round % 4, 1 << round % 9}}) {
      limits.shard = shard;
      for (const int kv_heads : limits.kv.kv_heads) ExpectExactCover(batch, limits, kv_heads);
    }
  }
}

TEST(StepLayoutTest, TheLargestStepFitsItsBuffer) {
  const StepLimits limits = Limits(32, {8, 2});
  Batch batch;
  for (int i = 0; i < limits.max_chunks; ++i) {
    AddChunk(batch, limits.max_positions - 40, 40);
    batch.samples.push_back({.row = i, .seen = std::vector<SeenToken>(limits.vocab_size)});
  }
  ASSERT_OK(CheckBatch(batch, limits, kPoolBlocks));
  std::vector<std::byte> buffer(2 * MaxStepBytes(limits));
  const StepLayout layout(limits, {limits.max_rows, limits.max_samples});
  EXPECT_LE(PackStep(batch, limits, layout, kH100Blocks, buffer.data()).bytes,
            MaxStepBytes(limits));
}

// A rank that refused a batch alone, or waited for its staging at another time, would leave the
// others in a collective.
TEST(StepLayoutTest, RanksAgreeOnAStepAndStoreEachKeyOnce) {
  constexpr int kRanks = 4;
  constexpr int kRows = 4097;  // One past a block: 4 ranks of 1,024 slots.
  StepLimits limits = Limits();
  limits.kv.block_size = 1024;
  const Batch batch{.tokens = std::vector<TokenId>(kRows), .chunks = {{0, kRows, 0, {9, 3}}}};
  const Batch short_of_blocks{.tokens = batch.tokens, .chunks = {{0, kRows, 0, {9}}}};
  std::set<std::pair<size_t, size_t>> sizes;
  std::vector<int> holders(kRows);
  for (int rank = 0; rank < kRanks; ++rank) {
    limits.shard = {kRanks, rank, 128};
    ASSERT_OK(CheckBatch(batch, limits, kPoolBlocks));
    EXPECT_FALSE(CheckBatch(short_of_blocks, limits, kPoolBlocks).ok());
    std::vector<std::byte> buffer(MaxStepBytes(limits));
    const StepLayout layout(limits, {kRows, 0});
    sizes.emplace(buffer.size(), PackStep(batch, limits, layout, kH100Blocks, buffer.data()).bytes);
    const auto* rows = reinterpret_cast<const RowInfo*>(buffer.data() + layout.rows);
    int stored = 0;
    for (int row = 0; row < kRows; ++row) {
      if (rows[row].block != kNoBlock) {
        ASSERT_EQ(rows[row].block, row < 4096 ? 9 : 3);
        ++holders[row];
        ++stored;
      }
      ASSERT_EQ(rows[row].num_keys, stored);
    }
  }
  EXPECT_EQ(sizes.size(), 1);
  EXPECT_THAT(holders, testing::Each(1));
}

TEST(StepLayoutTest, RefusesWhatWouldTakeAKernelOutOfBounds) {
  const auto check = [](void (*spoil)(Batch&)) {
    Batch batch{.samples = {{.row = 2, .seen = {{5, 1}}}}};
    AddChunk(batch, 30, 3);
    spoil(batch);
    return CheckBatch(batch, Limits(), kPoolBlocks);
  };
  const auto refused = [](const char* part) {
    return IsError(absl::StatusCode::kInvalidArgument, part);
  };
  EXPECT_OK(check([](Batch&) {}));
  EXPECT_THAT(check([](Batch& b) { b = {}; }), refused("tokens"));
  EXPECT_THAT(check([](Batch& b) { b.tokens[1] = 1000; }), refused("tokens"));
  EXPECT_THAT(check([](Batch& b) { b.tokens.push_back(1); }), refused("chunks"));
  EXPECT_THAT(check([](Batch& b) { b.chunks[0].blocks.pop_back(); }), refused("chunks"));
  EXPECT_THAT(check([](Batch& b) { b.chunks[0].blocks[0] = kPoolBlocks; }), refused("chunks"));
  EXPECT_THAT(check([](Batch& b) { b.samples[0].row = 3; }), refused("samples"));
  EXPECT_THAT(check([](Batch& b) { b.samples[0].seen[0].token = -1; }), refused("samples"));
  EXPECT_THAT(check([](Batch& b) { b.samples[0].given_token = 1000; }), refused("samples"));
  EXPECT_THAT(check([](Batch& b) { b.samples[0].params.top_logprobs = 21; }), refused("samples"));
}

}  // namespace
}  // namespace baton::gpu
