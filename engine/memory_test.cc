#include "base/testing.h"
#include "engine/block_pool.h"
#include "engine/memory_plan.h"

namespace baton {
namespace {

using testing::FieldsAre;

constexpr size_t kGiB = size_t{1} << 30;

std::vector<BlockHash> Chain(const std::vector<TokenId>& one_token_a_block) {
  std::vector<BlockHash> hashes;
  BlockHash parent{};
  hashes.reserve(one_token_a_block.size());
  for (const TokenId& token : one_token_a_block) {
    hashes.push_back(parent = HashBlock(parent, {&token, 1}));
  }
  return hashes;
}

void Cache(BlockPool& pool, const std::vector<BlockHash>& hashes) {
  const std::optional<BlockLease> lease = pool.Acquire({}, hashes.size(), 0);
  for (size_t i = 0; i < hashes.size(); ++i) pool.Publish(lease->blocks()[i], hashes[i]);
}

TEST(BlockPoolTest, HitsABlockOnlyAfterTheSamePrefix) {
  BlockPool pool(8);
  Cache(pool, Chain({1, 2, 3}));
  EXPECT_EQ(pool.Acquire(Chain({1, 2, 4}), 3, 0)->num_cached(), 2);
  EXPECT_EQ(pool.Acquire(Chain({2, 2, 3}), 3, 0)->num_cached(), 0);
}

TEST(BlockPoolTest, CountsASharedBlockOnce) {
  BlockPool pool(4);
  Cache(pool, Chain({1, 2}));
  EXPECT_THAT(pool.counts(), FieldsAre(2, 2, 0));
  {
    const auto first = pool.Acquire(Chain({1, 2}), 3, 0);
    const auto second = pool.Acquire(Chain({1, 2}), 3, 0);
    EXPECT_THAT(pool.counts(), FieldsAre(0, 0, 4));
    EXPECT_FALSE(pool.Acquire(Chain({1, 2}), 3, 0));
  }
  EXPECT_THAT(pool.counts(), FieldsAre(2, 2, 0));
}

TEST(BlockPoolTest, EvictsTheOldestPrefixFromItsEnd) {
  BlockPool pool(4);
  Cache(pool, Chain({1, 2}));
  Cache(pool, Chain({3, 4}));
  EXPECT_TRUE(pool.Acquire({}, 1, 0));
  EXPECT_EQ(pool.Acquire(Chain({3, 4}), 2, 0)->num_cached(), 2);
  EXPECT_EQ(pool.Acquire(Chain({1, 2}), 2, 0)->num_cached(), 1);
}

TEST(BlockPoolTest, ARefusalChangesNothing) {
  BlockPool pool(4);
  Cache(pool, Chain({1, 2}));
  EXPECT_FALSE(pool.Acquire(Chain({1, 2}), 3, 2));
  EXPECT_THAT(pool.counts(), FieldsAre(2, 2, 0));
}

// 2 MiB a block.
KvShape Llama8b() { return {16, 128, std::vector<int>(32, 8)}; }

TEST(MemoryPlanTest, AGpuPoolTakesWhatIsLeftOfTheShare) {
  const MemoryUse memory{true, 80 * kGiB, 60 * kGiB, 16 * kGiB, kGiB / 2};
  ASSERT_OK_AND_ASSIGN(const PoolPlan plan,
                       PlanPool({.gpu_memory_utilization = 0.5}, 8192, Llama8b(), memory));
  EXPECT_THAT(plan, FieldsAre(23 * 512, 8192));
  EXPECT_THAT(PlanPool({.gpu_memory_utilization = 0.2}, 8192, Llama8b(), memory),
              IsError(absl::StatusCode::kResourceExhausted, "--gpu-memory-utilization"));
}

TEST(MemoryPlanTest, Fp8HalvesTheBlocksAndTheLayersButNotTheTables) {
  KvShape kv = Llama8b();
  kv.fp8 = true;
  EXPECT_THAT(*PlanPool({}, 8192, kv, {false, 128 * kGiB, 96 * kGiB}), FieldsAre(4096, 8192));
  const ModelConfig config{"", 128256, 4096, 14336, 32, 32, 128, 8192, kv.kv_heads};
  EXPECT_EQ(WeightBytes(config, {}), 16'060'522'496);
  EXPECT_EQ(WeightBytes(config, {.fp8_weights = true}), 9'081'200'640);
}

TEST(MemoryPlanTest, ACpuPoolGrowsPastItsDefaultOnlyForOneWholeSequence) {
  const MemoryUse memory{false, 128 * kGiB, 96 * kGiB};
  EXPECT_THAT(*PlanPool({}, 8192, Llama8b(), memory), FieldsAre(2048, 8192));
  EXPECT_THAT(*PlanPool({}, 131072, Llama8b(), memory), FieldsAre(8192, 131072));
}

TEST(MemoryPlanTest, ShortensTheDefaultContextButNotOneThatWasAskedFor) {
  const MemoryUse memory{false, 8 * kGiB, 8 * kGiB};
  EXPECT_THAT(*PlanPool({.num_kv_blocks = 8}, 8192, Llama8b(), memory), FieldsAre(8, 128));
  EXPECT_THAT(PlanPool({.max_model_len = 129, .num_kv_blocks = 8}, 129, Llama8b(), memory),
              IsError(absl::StatusCode::kResourceExhausted, "--max-model-len 128 would fit"));
}

TEST(MemoryPlanTest, NamesTheFlagThatAsksForTooMuch) {
  EXPECT_THAT(PlanPool({.num_kv_blocks = 5000}, 128, Llama8b(), {false, 8 * kGiB, 8 * kGiB}),
              IsError(absl::StatusCode::kResourceExhausted, "--num-kv-blocks 5000"));
  EXPECT_THAT(
      PlanPool({.num_kv_blocks = 4000}, 128, Llama8b(), {true, 80 * kGiB, 8 * kGiB, 0, 2 * kGiB}),
      IsError(absl::StatusCode::kResourceExhausted, "at most 2816 blocks"));
  EXPECT_THAT(WantedModelLen({.max_position_embeddings = 2048}, {.max_model_len = 2049}),
              IsError(absl::StatusCode::kInvalidArgument, "--max-model-len 2049"));
}

TEST(WantedModelLenTest, RefusesASlidingWindowUnlessTheContextFitsInIt) {
  const ModelConfig config = {.max_position_embeddings = 2048, .sliding_window = 512};
  for (const int wanted : {0, 513}) {
    EXPECT_THAT(WantedModelLen(config, {.max_model_len = wanted}),
                IsError(absl::StatusCode::kInvalidArgument, "pass --max-model-len 512"));
  }
  EXPECT_EQ(WantedModelLen(config, {.max_model_len = 512}).value(), 512);
}

}  // namespace
}  // namespace baton
