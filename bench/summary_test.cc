#include "bench/summary.h"

#include "base/testing.h"

namespace baton::bench {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Optional;

Deadline At(int ms) { return Deadline() + std::chrono::milliseconds(ms); }

// It ends with its last chunk, and has 100 prompt tokens.
Exchange Served(int sent, const std::vector<int>& chunks, int output_tokens) {
  Exchange exchange{.max_tokens = output_tokens,
                    .reply = {.sent = At(sent), .ended = At(chunks.back())}};
  for (const int ms : chunks) exchange.reply.chunks.push_back(At(ms));
  exchange.reply.usage = Usage{100, output_tokens};
  return exchange;
}

Exchange Failed(int sent, int ended, const char* cause) {
  Exchange exchange = Served(sent, {ended}, 1);
  exchange.reply.error = cause;
  return exchange;
}

TEST(Summary, InterpolatesPercentiles) {
  EXPECT_THAT(DistributionOf({40, 10, 30, 20, 100}),
              Optional(FieldsAre(40, 30, DoubleEq(76), DoubleEq(97.6), 100)));
  EXPECT_THAT(DistributionOf({7}), Optional(FieldsAre(7, 7, 7, 7, 7)));
  EXPECT_FALSE(DistributionOf({}));
}

TEST(Summary, TakesTimePerTokenFromUsageAndGapsFromChunks) {
  std::vector run = {Served(50, {150, 160, 190}, 9)};
  run[0].due = At(20);
  const Summary summary = Summarize(run, {});
  EXPECT_THAT(summary.whole, FieldsAre(DoubleEq(0.14), 1, 100, 9));
  EXPECT_DOUBLE_EQ(summary.ttft->mean, 100);
  EXPECT_DOUBLE_EQ(summary.tpot->mean, 5);
  EXPECT_DOUBLE_EQ(summary.itl->mean, 20);
  EXPECT_DOUBLE_EQ(summary.itl->max, 30);
  EXPECT_DOUBLE_EQ(summary.e2el->mean, 140);
  EXPECT_DOUBLE_EQ(summary.send_delay->mean, 30);
  EXPECT_FALSE(summary.steady);
  EXPECT_FALSE(summary.Goodput());
}

TEST(Summary, CountsChunksWhenThereIsNoUsage) {
  std::vector run = {Served(0, {10, 20, 30}, 8)};
  run[0].reply.usage.reset();
  run[0].prompt_ids = 12;
  const Summary summary = Summarize(run, {});
  EXPECT_EQ(summary.whole.prompt_tokens, 12);
  EXPECT_EQ(summary.whole.output_tokens, 3);
  EXPECT_EQ(summary.replies_without_usage, 1);
  EXPECT_EQ(summary.short_replies, 1);
}

TEST(Summary, GoodputNeedsEveryLimit) {
  const std::vector run = {Served(0, {90, 100}, 2), Served(0, {110, 120}, 2),
                           Served(0, {90, 120}, 2), Served(0, {90}, 1), Failed(0, 500, "lost")};
  EXPECT_EQ(Summarize(run, {.ttft_ms = 100}).good_requests, 3);
  EXPECT_EQ(Summarize(run, {.tpot_ms = 20}).good_requests, 3);
  EXPECT_EQ(Summarize(run, {.e2el_ms = 95}).good_requests, 1);
  EXPECT_THAT(Summarize(run, {.ttft_ms = 100, .tpot_ms = 20}).Goodput(), Optional(DoubleEq(4)));
}

TEST(Summary, FailuresLengthenTheRunAndAddNoWork) {
  const std::vector run = {Failed(0, 10, "a"), Served(0, {100}, 1), Failed(0, 10, "b"),
                           Failed(0, 2000, "b")};
  const Summary summary = Summarize(run, {});
  EXPECT_THAT(summary.whole, FieldsAre(2, 1, 100, 1));
  EXPECT_EQ(summary.failed, 3);
  EXPECT_THAT(summary.failures, ElementsAre(FieldsAre("b", 2), FieldsAre("a", 1)));
  EXPECT_DOUBLE_EQ(summary.ttft->mean, 100);
  EXPECT_FALSE(summary.tpot);
}

// Two streams. A wave of both takes 100 ms, but the first takes a second, and so does the last.
std::vector<Exchange> Waves(int count) {
  std::vector<Exchange> run;
  for (int wave = 0, start = 0; wave < count; ++wave) {
    const int end = start + (wave == 0 || wave == count - 1 ? 1000 : 100);
    for (int stream = 0; stream < 2; ++stream) {
      run.push_back(Served(start + 1, {end - 20, end - 10, end}, 6));
    }
    start = end;
  }
  return run;
}

TEST(Summary, SteadyStateLeavesOutTheRampAndTheTail) {
  EXPECT_THAT(Summarize(Waves(5), {}).steady, Optional(FieldsAre(DoubleEq(0.301), 6, 600, 36)));
  EXPECT_FALSE(Summarize(Waves(2), {}).steady);
}

TEST(Summary, SteadyStateCountsOnlyTheTokensInsideIt) {
  const std::vector run = {Served(0, {10}, 1), Served(11, {20, 30, 60, 70}, 8), Served(12, {40}, 1),
                           Served(50, {80}, 1)};
  EXPECT_THAT(Summarize(run, {}).steady, Optional(FieldsAre(DoubleEq(0.04), 1, 200, 5)));
}

}  // namespace
}  // namespace baton::bench
