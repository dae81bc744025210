#include <algorithm>
#include <random>
#include <set>

#include "base/testing.h"
#include "tests/traces/cluster_model.h"
#include "tests/traces/h100.h"
#include "tests/traces/trace.h"

namespace baton {
namespace {

using ::testing::ElementsAre;

// One conversation starts each `gap_seconds`. It has a common system prompt and four turns, five
// seconds apart, that each add up to 8 blocks.
Trace Conversations(int count, double gap_seconds) {
  std::mt19937 random(1);
  Trace trace;
  BlockKey next_key = 1;
  for (int i = 0; i < count; ++i) {
    std::vector<BlockKey> keys = {0};
    for (int turn = 0; turn < 4; ++turn) {
      for (int blocks = 1 + random() % 8; blocks > 0; --blocks) keys.push_back(next_key++);
      const int prompt_tokens = keys.size() * kTraceBlockSize + 100;
      const int output_tokens = 1 + random() % 100;
      trace.push_back({i * gap_seconds + 5 * turn, prompt_tokens, output_tokens, keys});
    }
  }
  std::ranges::stable_sort(trace, {}, &TraceRequest::seconds);
  return trace;
}

TEST(ParseTrace, ReadsWholeBlocksInOrderOfTime) {
  ASSERT_OK_AND_ASSIGN(const Trace trace, ParseTrace(R"(
{"timestamp": 3500, "input_length": 1030, "output_length": 7, "hash_ids": [4, 5, 6]}
{"timestamp": 1000, "input_length": 10, "output_length": 1, "hash_ids": [9]}
)",
                                                     "t", 2000));
  ASSERT_EQ(trace.size(), 2);
  EXPECT_EQ(trace[1].seconds, 2.5);
  EXPECT_EQ(trace[1].prompt_tokens, 1030);
  EXPECT_EQ(trace[1].output_tokens, 7);
  EXPECT_THAT(trace[1].keys, ElementsAre(4, 5));
}

TEST(ParseTrace, NamesTheLineAndTheFault) {
  const std::string start = R"({"timestamp": 0, "input_length": 1024, )";
  const std::pair<std::string, std::string> cases[] = {
      {"", "t needs requests"},
      {"\nnot json", "t, line 2"},
      {"{}", "t, line 1: timestamp"},
      {R"({"timestamp": 0, "input_length": "1"})", "input_length"},
      {start + R"("output_length": 977})", "output_length must be an integer from 1 to 976"},
      {start + R"("output_length": 1, "hash_ids": [1]})", "an id for each 512"},
      {start + R"("output_length": 1, "hash_ids": [1, -1]})", "each of hash_ids"},
      {start + R"("output_length": 1, "hash_ids": [1, 1]})", "repeats"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseTrace(text, "t", 2000), IsError(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST(Overlay, CopiesShareNoKeyAndNoMoment) {
  const Trace trace = Conversations(200, 0.7);
  const auto count_distinct = [](const Trace& requests) {
    std::set<BlockKey> keys;
    std::set<double> moments;
    for (const TraceRequest& request : requests) {
      keys.insert(request.keys.begin(), request.keys.end());
      moments.insert(request.seconds);
    }
    return std::pair(keys.size(), moments.size());
  };
  const auto [keys, moments] = count_distinct(Overlay(trace, 3, 1000));
  EXPECT_EQ(keys, 3 * count_distinct(trace).first);
  EXPECT_GT(moments, 2 * count_distinct(trace).second);
  EXPECT_LT(Overlay(trace, 3, 10).back().seconds, 10);

  const int half = Overlay(trace, 0.5, 1000).size();
  EXPECT_NEAR(half, 400, 60);
  EXPECT_EQ(half % 4, 0);
}

TEST(IdealHitRate, CountsWhatIsStillCached) {
  const Trace trace = {{0, 1025, 1, {1, 2}}, {1, 1025, 1, {3, 4}}, {2, 1025, 1, {1, 2}}};
  EXPECT_DOUBLE_EQ(IdealHitRate(trace, 4 * 512, 0), 1024.0 / 3075);
  EXPECT_DOUBLE_EQ(IdealHitRate(trace, 3 * 512, 2), 512.0 / 1025);
  EXPECT_DOUBLE_EQ(IdealHitRate(trace, 2 * 512, 0), 0);
}

TEST(Simulate, ALoneRequestTakesItsSteps) {
  const Trace trace = {{0, 100, 3, {}}};
  const double prompt = h100::StepSeconds(100, 5050, 0);
  const double decode = h100::StepSeconds(1, 0, 101) + h100::StepSeconds(1, 0, 102);
  const Outcome colocated = Simulate(trace, {});
  EXPECT_NEAR(colocated.median_first_token_seconds, prompt, 1e-12);
  EXPECT_NEAR(colocated.p99_token_gap_seconds, decode / 2, 1e-12);
  EXPECT_EQ(colocated.goodput, 1);

  const Outcome apart = Simulate(trace, {.prefill_nodes = 1});
  EXPECT_NEAR(apart.median_first_token_seconds, prompt, 1e-12);
  EXPECT_NEAR(apart.p99_token_gap_seconds, (h100::kHandoffSeconds + decode) / 2, 1e-12);

  EXPECT_EQ(Simulate(trace, {.first_token_limit_seconds = 0.99 * prompt}).goodput, 0);
  EXPECT_EQ(Simulate(trace, {.token_gap_limit_seconds = 0.49 * decode}).goodput, 0);
}

TEST(Simulate, RequestsWaitForBlocks) {
  Trace distinct(3, {0, 100'000, 2, std::vector<BlockKey>(195)});
  BlockKey next_key = 0;
  for (TraceRequest& request : distinct) {
    for (BlockKey& key : request.keys) key = next_key++;
  }
  Scenario scenario{.prefill_nodes = 3, .routers = 1};
  const double side_by_side = Simulate(distinct, scenario).median_first_token_seconds;
  scenario.pool_tokens = h100::kMaxModelLen;
  EXPECT_NEAR(Simulate(distinct, scenario).median_first_token_seconds, 2 * side_by_side, 0.1);
}

TEST(Simulate, CacheAwarePlacementNearsOneIdealCacheAndBeatsLeastLoaded) {
  const Trace trace = Conversations(600, 0.1);
  Scenario scenario{.prefill_nodes = 6, .decode_nodes = 4, .first_token_limit_seconds = 0.5};
  const double ideal = IdealHitRate(trace, 6 * scenario.pool_tokens, 0);
  const Outcome aware = Simulate(trace, scenario);
  EXPECT_EQ(aware.requests, 2400);
  EXPECT_GT(aware.hit_rate, 0.9 * ideal);
  EXPECT_EQ(Simulate(trace, scenario).p99_token_gap_seconds, aware.p99_token_gap_seconds);

  scenario.placement.routing_policy = RoutingPolicy::kLeastLoaded;
  const Outcome blind = Simulate(trace, scenario);
  EXPECT_LT(blind.hit_rate, 0.6 * ideal);
  EXPECT_GT(aware.goodput, blind.goodput);
}

TEST(Simulate, RoutersWithStaleReportsDoNotHerd) {
  const Trace trace = Conversations(2000, 0.01);
  Scenario scenario{.prefill_nodes = 128, .decode_nodes = 64, .routers = 1};
  scenario.placement.routing_policy = RoutingPolicy::kLeastLoaded;
  const Outcome alone = Simulate(trace, scenario);
  scenario.routers = 16;
  scenario.report_seconds = 0.25;
  EXPECT_LT(Simulate(trace, scenario).p99_first_token_seconds, 2.5 * alone.p99_first_token_seconds);
}

}  // namespace
}  // namespace baton
