// What the core counts under vLLM's names, and what it says of a request for the log.
#include "absl/strings/str_cat.h"
#include "router/cluster_gauges.h"
#include "router/core_testing.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

// The number of observations, and their sum.
std::pair<int, double> Seen(const prometheus::Histogram& histogram) {
  const auto seen = histogram.Collect().histogram;
  return {seen.sample_count, seen.sample_sum};
}

class MeteringTest : public CoreTest {
 protected:
  MeteringTest() {
    Add("p1", "name: 'P'");
    Add("d1", "name: 'D1'");
    Start();
  }

  RequestSummary Summary() const { return Only<act::End>(log_).back().summary; }
  std::pair<int, int> WaitingAndRunning() const {
    return {vllm_.waiting.Value(), vllm_.running.Value()};
  }

  VllmMetrics& vllm_ = metrics_.vllm;
};

TEST_F(MeteringTest, PhasesAddUpToTheTimeToFirstToken) {
  Kill("d1");
  const RequestId id = Arrive();
  Pass(1s);
  Prepare(id);
  Pass(2s);
  Add("d1");
  Pass(7s);
  Hear(id, 0, "a");
  Pass(4s);
  Hear(id, 1, "bc", R"(finish { reason: FINISH_REASON_LENGTH metrics {
      prefill { queue_seconds: 2 cached_tokens: 1 } transfer { seconds: 3 }
      decode { queue_seconds: 1 kv_wait_seconds: 0.5 preemptions: 2 }
      speculation { drafts: 2 draft_tokens: 4 accepted_tokens: 1 accepted_by_position: [1, 0] } } })");
  const double in_router = Last(id).metrics().router().queue_seconds();
  EXPECT_NEAR(in_router, 2.2, 0.2);
  EXPECT_THAT(Seen(metrics_.tokenize_phase), Pair(1, 1));
  EXPECT_THAT(Seen(metrics_.queue_phase), Pair(1, testing::DoubleEq(in_router + 3)));
  EXPECT_THAT(Seen(metrics_.prefill_phase), Pair(1, testing::DoubleEq(6 - in_router)));
  EXPECT_THAT(Seen(metrics_.transfer_phase), Pair(1, 3));
  EXPECT_THAT(Seen(metrics_.decoder_start_phase), Pair(1, 0.5));
  EXPECT_THAT(Seen(vllm_.first_token_seconds), Pair(1, 10));
  EXPECT_THAT(Seen(vllm_.token_gap_seconds), Pair(1, 4));
  EXPECT_THAT(Seen(metrics_.token_gap_seconds), Pair(2, 4));
  EXPECT_THAT(Seen(vllm_.mean_gap_seconds), Pair(1, 2));
  EXPECT_THAT(Seen(vllm_.decode_seconds), Pair(1, 4));
  EXPECT_THAT(Seen(vllm_.total_seconds), Pair(1, 14));
  const std::string page = registry_.Render();
  for (const auto& [name, rest] : std::vector<std::pair<std::string, std::string>>{
           {"prefix_cache_queries", "} 2"},
           {"prefix_cache_hits", "} 1"},
           {"num_preemptions", "} 2"},
           {"spec_decode_num_draft_tokens", "} 4"},
           {"spec_decode_num_accepted_tokens_per_pos", R"(,position="0"} 1)"},
           {"spec_decode_num_accepted_tokens_per_pos", R"(,position="1"} 0)"}}) {
    EXPECT_THAT(page, HasSubstr(absl::StrCat(
                          "vllm:", name, R"(_total{engine="0",model_name="model")", rest, "\n")));
  }
}

TEST_F(MeteringTest, AMigratedRequestCountsOnceAndNamesEachAttemptsNodes) {
  const RequestId id = Arrive();
  EXPECT_THAT(WaitingAndRunning(), Pair(1, 0));
  Prepare(id);
  EXPECT_THAT(WaitingAndRunning(), Pair(1, 0));
  Hear(id, 0, "ab");
  EXPECT_THAT(WaitingAndRunning(), Pair(0, 1));
  Kill("d1");
  EXPECT_THAT(WaitingAndRunning(), Pair(1, 0));
  Add("d2", "name: 'D2'");
  Pass(Discovery::kLookupPeriod);
  Hear(id, 1, "bc");
  EXPECT_THAT(WaitingAndRunning(), Pair(0, 1));
  Hear(id, 3, "$", "finish { reason: FINISH_REASON_STOP metrics { decode { node: 'D2' } } }");
  EXPECT_THAT(WaitingAndRunning(), Pair(0, 0));
  EXPECT_EQ(vllm_.prompt_tokens.Value(), 2);
  EXPECT_EQ(vllm_.generation_tokens.Value(), 4);
  EXPECT_EQ(vllm_.ended_by_stop.Value(), 1);
  EXPECT_EQ(Seen(vllm_.first_token_seconds).first, 1);
  EXPECT_EQ(Seen(metrics_.queue_phase).first, 0);
  EXPECT_THAT(Summary().attempts, ElementsAre(FieldsAre("job1", "D1", "P", "failure"),
                                              FieldsAre("job1-1", "D2", "P", "finished")));
  EXPECT_THAT(Summary().record.value_or(v1::RequestMetrics()), IsProto(TextOf(Last(id).metrics())));
}

TEST_F(MeteringTest, UnfinishedChoicesCountWithWhatTheySent) {
  base_.n = 3;
  const RequestId id = Begin();
  EXPECT_THAT(WaitingAndRunning(), Pair(3, 0));
  Pass(1s);
  Hear(id, 0, "ab");
  Hear(Attempt(attempts_.at(1)), 0, "c");
  EXPECT_THAT(WaitingAndRunning(), Pair(1, 2));
  Run(core_->OnHangUp(id));
  EXPECT_THAT(WaitingAndRunning(), Pair(0, 0));
  EXPECT_EQ(vllm_.ended_by_abort.Value(), 3);
  EXPECT_EQ(vllm_.prompt_tokens.Value(), 2);
  EXPECT_EQ(vllm_.generation_tokens.Value(), 3);
  EXPECT_EQ(Summary().completion_tokens, 3);
  EXPECT_THAT(Summary().attempts, SizeIs(3));
  EXPECT_EQ(Summary().record.value_or(v1::RequestMetrics()).router().first_token_seconds(), 1);

  Begin();
  Run(core_->OnShutdown());
  EXPECT_EQ(vllm_.ended_by_error.Value(), 3);
  EXPECT_EQ(vllm_.prompt_tokens.Value(), 2);
}

TEST_F(MeteringTest, ASummaryOfManyAttemptsKeepsThoseThatFailed) {
  RequestSummary summary;
  summary.Add({.job_id = "lost", .end = "failure"});
  for (int i = 0; i < 100; ++i) summary.Add({.end = RequestSummary::kFinished});
  EXPECT_EQ(summary.num_attempts, 101);
  ASSERT_THAT(summary.attempts, SizeIs(RequestSummary::kMaxAttempts));
  EXPECT_EQ(summary.attempts[0].job_id, "lost");
}

TEST_F(MeteringTest, ANodesRefusalThatQuotesTheRequestStaysOutOfTheLog) {
  options_.max_failovers = 0;
  Start();
  const RequestId id = Begin();
  Hear(id, 0, "a");
  Break(id, absl::InvalidArgumentError("grammar: secret"));
  EXPECT_EQ(CountNotices("Giving up"), 1);
  EXPECT_EQ(CountNotices("secret"), 0);
  EXPECT_THAT(EndOf(id).value_or(absl::OkStatus()).message(), Not(HasSubstr("secret")));
}

TEST_F(MeteringTest, KvUseIsTheMeanOfTheDecodeNodesThatAreUp) {
  Report("d1", "load { available_blocks: 50 }");
  Report("p1", "load { available_blocks: 1 }");
  Add("d2");
  Add("d3", "draining: true load { available_blocks: 1 }");
  Pass(Discovery::kLookupPeriod);
  ClusterGauges gauges(registry_, vllm_.kv_usage);
  gauges.Set(core_->Status());
  EXPECT_EQ(vllm_.kv_usage.Value(), 0.25);
  Kill("d1");
  gauges.Set(core_->Status());
  EXPECT_EQ(vllm_.kv_usage.Value(), 0);
  for (const char* state : {"up", "down", "draining"}) {
    EXPECT_THAT(registry_.Render(),
                HasSubstr(absl::StrCat(R"(baton_nodes{role="decode",state=")", state, "\"} 1\n")));
  }
}

}  // namespace
}  // namespace baton
