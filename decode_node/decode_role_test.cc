#include "decode_node/decode_role.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <tuple>

#include "base/testing.h"
#include "decode_node/speculative_config.h"
#include "node/role_testing.h"

namespace baton {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const TransferResult kDelivered{.transport = "grpc", .bytes = 96, .seconds = 0.5};
const TransferResult kCancelled{.status = absl::CancelledError("cancelled")};

struct Bench : RoleBench<DecodeRole> {
  void Start(StreamId id, const wire::Job& job, const std::string& prefill, Instant now = At(0)) {
    wire::DecodeRequest request;
    *request.mutable_start()->mutable_job() = job;
    request.mutable_start()->set_prefill_address(prefill);
    role.OnRequest(id, request, now);
    Settle(now);
  }

  // Plays the prefill node: fills a reservation, by default the latest, with no cached prefix.
  wire::PrefillReply Prefill(const wire::Job& job, std::vector<BlockId> blocks = {}) {
    if (blocks.empty()) blocks = All<DecodeRole::ExpectKv>().back().blocks;
    const int length = JobLength(job);
    Batch batch{.tokens = {job.prompt().begin(), job.prompt().end()},
                .chunks = {{0, length, 0, blocks}},
                .samples = {{.row = length - 1, .position = length}}};
    batch.tokens.insert(batch.tokens.end(), job.output().begin(), job.output().end());
    wire::PrefillReply reply;
    reply.mutable_token()->set_position(length);
    reply.mutable_token()->set_id(model.Run(batch)[0].token);
    reply.mutable_metrics()->set_node("prefill-a");
    reply.mutable_metrics()->set_first_token_time(4600);  // Its clock is an hour ahead.
    return reply;
  }

  // As a transfer that broke off leaves them.
  void SpoilReservation() {
    for (const auto expect = All<DecodeRole::ExpectKv>().back(); const BlockId id : expect.blocks) {
      std::ranges::fill(model.block(id), 13);
    }
  }

  std::vector<TokenId> Tokens(StreamId id) const {
    std::vector<TokenId> tokens;
    for (const auto& reply : All<DecodeRole::Reply>()) {
      for (const wire::Token& token : reply.message.tokens()) {
        if (reply.id == id) tokens.push_back(token.id());
      }
    }
    return tokens;
  }

  wire::DecodeReply::Finish Last() const {
    return All<DecodeRole::Reply>().back().message.finish();
  }
};

std::vector<TokenId> Reference(const wire::Job& job) {
  Bench bench;
  bench.Start(1, job, "");
  bench.RunAll();
  return bench.Tokens(1);
}

class DecodeRoleTest : public testing::Test, public Bench {
 protected:
  wire::Job job_ = CountingJob(20, 6);
};

TEST_F(DecodeRoleTest, RelaysTheFirstTokenAtOnceAndStartsWhenTheKvIsWhole) {
  Start(1, job_, "p:1", At(1));
  role.OnLinked(1, 77, At(1));
  role.OnPrefillReply(1, Prefill(job_), At(3));
  EXPECT_FALSE(Step(At(3)));
  EXPECT_EQ(All<DecodeRole::CallPrefill>().at(0).message.link_epoch(), 77);
  EXPECT_THAT(Tokens(1), SizeIs(1));

  role.OnKvDone(1, kDelivered, At(5));
  RunAll(At(9));
  EXPECT_EQ(Tokens(1), Reference(job_));
  EXPECT_EQ(Last().reason(), v1::FINISH_REASON_LENGTH);
  const v1::RequestMetrics record = Last().metrics();
  EXPECT_EQ(record.prefill().first_token_time(), 4600);
  EXPECT_EQ(record.transfer().bytes(), 96);
  EXPECT_EQ(record.decode().receive_time(), 1001);
  EXPECT_EQ(record.decode().start_time(), 1005);
  EXPECT_EQ(record.decode().finish_time(), 1009);
  EXPECT_EQ(record.decode().kv_wait_seconds(), 2);
  EXPECT_EQ(record.decode().decode_seconds(), 4);
  EXPECT_THAT(registry.Render(), HasSubstr("baton_decoder_start_timestamp_seconds 1005"));
  EXPECT_THAT(registry.Render(), HasSubstr("baton_decoder_start_delay_seconds_sum 2"));
  EXPECT_TRUE(IsClean());
}

// Of the request with id 1.
std::vector<wire::Token> Scores(const Bench& bench) {
  std::vector<wire::Token> scores;
  for (const auto& reply : bench.All<DecodeRole::Reply>()) {
    const WireTokens& tokens = reply.message.prompt_tokens();
    if (reply.id == 1) scores.insert(scores.end(), tokens.begin(), tokens.end());
  }
  return scores;
}

TEST(DecodeRoleScoresTest, ComputesTheScoresThatAFailedHandoffLeftOut) {
  wire::Job job = CountingJob(20, 3);
  job.set_prompt_logprobs(0);
  Bench alone;
  alone.Start(1, job, "");
  alone.RunAll();
  const std::vector<wire::Token> expected = Scores(alone);
  ASSERT_THAT(expected, SizeIs(19));

  wire::PrefillReply repeated;
  *repeated.add_prompt_tokens() = expected[0];
  for (const bool token_comes_early : {true, false}) {
    Bench bench;
    bench.Start(1, job, "p:1");
    const wire::PrefillReply token = bench.Prefill(job);
    wire::PrefillReply some;
    some.mutable_prompt_tokens()->Assign(expected.begin(), expected.begin() + 11);
    bench.role.OnPrefillReply(1, some, At(0));
    bench.Settle();
    bench.role.OnKvDone(1, kDelivered, At(0));
    bench.role.OnPrefillReply(1, token_comes_early ? token : repeated, At(0));
    bench.RunAll();
    EXPECT_THAT(bench.Last().metrics().decode().fallback_reason(), HasSubstr("bad reply"));
    const std::vector<wire::Token> scores = Scores(bench);
    ASSERT_THAT(scores, SizeIs(19));
    for (int i = 0; i < 19; ++i) EXPECT_EQ(scores[i].DebugString(), expected[i].DebugString());
    EXPECT_EQ(bench.Tokens(1), alone.Tokens(1));
  }
}

TEST(DecodeRoleIntervalTest, SendsTheFirstTokenAloneAndTheRestInRuns) {
  Bench bench;
  MetricRegistry registry;
  DecodeRole role({"b", HashModel::kVocabSize, Bench::kLayers, bench.scheduler, bench.intake,
                   registry, bench.metrics},
                  /*stream_interval=*/3);
  wire::DecodeRequest request;
  *request.mutable_start()->mutable_job() = CountingJob(5, 9);
  role.OnRequest(1, request, At(0));
  for (int step = 0; step < 9; ++step) {
    const StepPlan plan = bench.scheduler.Plan();
    bench.scheduler.Commit(plan, bench.model.Run(plan.batch));
    for (const EngineEvent& event : bench.scheduler.TakeEvents()) role.OnEngineEvent(event, At(0));
  }
  bench.actions = role.TakeActions();
  std::vector<int> sizes;
  for (const auto& reply : bench.All<DecodeRole::Reply>())
    sizes.push_back(reply.message.tokens_size());
  EXPECT_THAT(sizes, ElementsAre(1, 3, 3, 2));
  EXPECT_EQ(bench.Tokens(1), Reference(CountingJob(5, 9)));
}

TEST_F(DecodeRoleTest, AsksOnlyForTheBlocksThatItLacks) {
  Start(1, job_, "");
  RunAll();
  EXPECT_FALSE(Last().metrics().has_prefill());
  EXPECT_TRUE(Last().metrics().decode().has_start_time());
  Start(2, job_, "p:1");
  role.OnLinked(2, 77, At(0));
  Settle();
  EXPECT_THAT(All<DecodeRole::ExpectKv>().at(0).blocks, SizeIs(1));
  EXPECT_EQ(All<DecodeRole::CallPrefill>().at(0).message.first_block(), 2);
}

TEST_F(DecodeRoleTest, AFirstTokenCanEndTheReply) {
  for (const v1::FinishReason reason : {v1::FINISH_REASON_LENGTH, v1::FINISH_REASON_STOP}) {
    wire::Job job = job_;
    if (reason == v1::FINISH_REASON_LENGTH) job.set_max_tokens(1);
    if (reason == v1::FINISH_REASON_STOP) job.add_stop_token_ids(Reference(job_)[0]);
    Bench bench;
    bench.Start(1, job, "p:1");
    bench.role.OnPrefillReply(1, bench.Prefill(job), At(0));
    bench.RunAll();
    EXPECT_THAT(bench.Tokens(1), ElementsAre(Reference(job_)[0]));
    EXPECT_EQ(bench.Last().reason(), reason);
    EXPECT_EQ(bench.Last().metrics().prefill().node(), "prefill-a");
    EXPECT_THAT(bench.All<DecodeRole::CancelHandoff>(), SizeIs(1));
    EXPECT_EQ(bench.scheduler.blocks().held, 3);
    bench.role.OnKvDone(1, kCancelled, At(0));
    EXPECT_TRUE(bench.IsClean());
  }
}

TEST_F(DecodeRoleTest, ComputesWhatItLacksWhereverTheHandoffFails) {
  const absl::Status lost = absl::UnavailableError("peer lost");
  using Fault = std::function<void(Bench&, wire::PrefillReply)>;
  const auto ends = [](const absl::Status& status) {
    return [status](Bench& b, const auto&) { b.role.OnPrefillEnd(1, status, At(0)); };
  };
  const std::vector<std::tuple<std::string, std::string, Fault>> faults = {
      {"transfer_failed", "peer lost",
       [&](Bench& b, const auto&) { b.role.OnKvDone(1, {lost}, At(0)); }},
      {"call_failed", "peer lost", ends(lost)},
      {"call_failed", "no token", ends(absl::OkStatus())},
      {"call_failed", "was refused", ends(absl::InvalidArgumentError("this quotes a schema"))},
      {"call_failed", "numerics", ends(absl::FailedPreconditionError("other numerics"))},
      {"full", "no room", ends(absl::ResourceExhaustedError("no room"))},
      {"draining", "leaving", ends(absl::AbortedError("leaving"))},
      {"timeout", "in time", [&](Bench& b, const auto&) { b.role.OnTick(At(601)); }},
      {"timeout", "in time",
       [&](Bench& b, const auto& reply) {
         b.role.OnPrefillReply(1, reply, At(0));
         b.role.OnTick(At(61));
       }},
      {"bad_reply", "position", [&](Bench& b, auto reply) {
         reply.mutable_token()->set_position(21);
         b.role.OnPrefillReply(1, reply, At(0));
       }}};
  for (const auto& [label, reason, fault] : faults) {
    Bench bench;
    bench.Start(1, job_, "p:1");
    const wire::PrefillReply reply = bench.Prefill(job_);
    bench.SpoilReservation();
    fault(bench, reply);
    bench.role.OnKvDone(1, kCancelled, At(0));
    bench.RunAll();
    EXPECT_EQ(bench.Tokens(1), Reference(job_)) << reason;
    EXPECT_THAT(bench.Last().metrics().decode().fallback_reason(), HasSubstr(reason));
    EXPECT_THAT(bench.registry.Render(),
                HasSubstr("_by_reason_total{reason=\"" + label + "\"} 1\n"));
    EXPECT_FALSE(bench.Last().metrics().has_prefill());
    EXPECT_TRUE(bench.IsClean());
  }
}

TEST_F(DecodeRoleTest, EndsOnceAndTouchesNoBlockBeforeTheFenceInEveryOrderOfEvents) {
  for (const bool hangs_up : {false, true}) {
    std::array order = {0, 1, 2, 3, 4};
    do {
      Bench bench;
      bench.Start(1, job_, "p:1");
      const wire::PrefillReply reply = bench.Prefill(job_);
      bool fenced = false;
      for (int i = 0; i < 10; ++i) {
        const int event = order[i / 2];
        if (event == 0) bench.role.OnPrefillReply(1, reply, At(0));
        if (event == 1) bench.role.OnKvDone(1, kDelivered, At(0));
        if (event == 2) bench.role.OnPrefillEnd(1, absl::UnavailableError("lost"), At(0));
        if (event == 3) bench.role.OnTick(At(9999));
        if (event == 4 && hangs_up) bench.role.OnHangUp(1);
        fenced |= event == 1;
        const bool ran = bench.Step();
        ASSERT_TRUE(fenced || (!ran && bench.scheduler.blocks().held == 3));
      }
      bench.RunAll();
      std::vector<TokenId> expected = Reference(job_);
      if (hangs_up) expected.resize(bench.Tokens(1).size());
      ASSERT_EQ(bench.Tokens(1), expected);
      ASSERT_THAT(bench.All<DecodeRole::EndStream>(), SizeIs(1));
      ASSERT_TRUE(bench.IsClean());
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_F(DecodeRoleTest, APreemptedReservationIsComputedHereAfterItsFence) {
  const wire::Job older = CountingJob(7, 40);
  const wire::Job younger = CountingJob(47, 2);
  Start(1, older, "");
  Start(2, younger, "p:1");
  RunAll();
  EXPECT_THAT(All<DecodeRole::CancelHandoff>(), SizeIs(1));
  EXPECT_THAT(All<DecodeRole::EndStream>(), IsEmpty());
  SpoilReservation();
  role.OnKvDone(2, kCancelled, At(0));
  RunAll();
  EXPECT_EQ(Tokens(1), Reference(older));
  EXPECT_EQ(Tokens(2), Reference(younger));
  EXPECT_EQ(Last().metrics().decode().preemptions(), 1);
  EXPECT_TRUE(IsClean());
}

TEST_F(DecodeRoleTest, AStopGetsTheRecord) {
  Start(1, job_, "");
  Step();
  wire::DecodeRequest stop;
  stop.mutable_stop();
  role.OnRequest(1, stop, At(4));
  EXPECT_FALSE(Step());
  EXPECT_EQ(Last().reason(), v1::FINISH_REASON_STOP);
  EXPECT_EQ(Last().metrics().decode().finish_time(), 1004);
  EXPECT_TRUE(IsClean());
}

TEST_F(DecodeRoleTest, RefusesABadJobByName) {
  const std::vector<std::pair<std::string, std::function<void(wire::Job&)>>> cases = {
      {"prompt", [](wire::Job& j) { j.add_prompt(HashModel::kVocabSize); }},
      {"output", [](wire::Job& j) { j.add_output(-1); }},
      {"max_tokens", [](wire::Job& j) { j.set_max_tokens(0); }},
      {"max_model_len", [](wire::Job& j) { j.set_max_tokens(2147483647); }},
      {"id", [](wire::Job& j) { j.set_id(std::string(257, 'x')); }},
      {"age_seconds", [](wire::Job& j) { j.set_age_seconds(NAN); }},
      {"temperature", [](wire::Job& j) { j.mutable_sampling()->set_temperature(NAN); }},
      {"top_p", [](wire::Job& j) { j.mutable_sampling()->set_top_p(0); }},
      {"logprobs", [](wire::Job& j) { j.mutable_sampling()->set_logprobs(21); }}};
  for (const auto& [field, spoil] : cases) {
    wire::Job job = job_;
    spoil(job);
    Start(actions.size(), job, "");
    EXPECT_THAT(All<DecodeRole::EndStream>().back().status,
                IsError(absl::StatusCode::kInvalidArgument, field));
  }
  EXPECT_TRUE(IsClean());
}

TEST_F(DecodeRoleTest, AResumedJobGoesThroughPrefillWithItsOutputAndItsAge) {
  const std::vector<TokenId> whole = Reference(job_);
  job_.mutable_output()->Add(whole.begin(), whole.begin() + 3);
  job_.set_resumed(true);
  job_.set_age_seconds(7);
  Start(1, job_, "p:1", At(1));
  role.OnLinked(1, 77, At(3));
  Settle();
  const wire::Job sent = All<DecodeRole::CallPrefill>().at(0).message.job();
  EXPECT_TRUE(sent.resumed());
  EXPECT_EQ(sent.age_seconds(), 9);
  role.OnPrefillReply(1, Prefill(sent), At(4));
  role.OnKvDone(1, kDelivered, At(4));
  RunAll();
  EXPECT_EQ(Tokens(1), std::vector(whole.begin() + 3, whole.end()));
  EXPECT_TRUE(Last().metrics().has_prefill());
}

TEST_F(DecodeRoleTest, SixJobsOfOneNameThatEachNeedMostOfThePoolAllEqualTheReference) {
  std::vector jobs(6, CountingJob(20, 30));
  for (int id = 0; id < 6; ++id) {
    jobs[id].set_id("same");
    jobs[id].set_prompt(0, id);
    Start(id, jobs[id], "p:1");
  }
  size_t served = 0;
  do {
    for (const auto all = All<DecodeRole::ExpectKv>(); served < all.size(); ++served) {
      const DecodeRole::ExpectKv& expect = all[served];
      role.OnPrefillReply(expect.id, Prefill(jobs[expect.id], expect.blocks), At(0));
      role.OnKvDone(expect.id, kDelivered, At(0));
    }
  } while (Step() || scheduler.AwaitsOwner());
  for (int id = 0; id < 6; ++id) EXPECT_EQ(Tokens(id), Reference(jobs[id]));
  EXPECT_EQ(served, 6);
  EXPECT_TRUE(IsClean());
}

TEST_F(DecodeRoleTest, AStopAtTheFirstTokenEndsTheHandoff) {
  Start(1, job_, "p:1");
  role.OnPrefillReply(1, Prefill(job_), At(0));
  Settle();
  wire::DecodeRequest stop;
  stop.mutable_stop();
  role.OnRequest(1, stop, At(0));
  role.OnKvDone(1, kCancelled, At(0));
  EXPECT_FALSE(Step());
  EXPECT_THAT(Tokens(1), SizeIs(1));
  EXPECT_EQ(Last().reason(), v1::FINISH_REASON_STOP);
  EXPECT_THAT(All<DecodeRole::CancelHandoff>(), SizeIs(1));
  EXPECT_TRUE(IsClean());
}

TEST_F(DecodeRoleTest, LaterStampsChangeNeitherThePrefillMessageNorAQueuedRecord) {
  DecodeSeries series(registry);
  RequestRecord record("node-a", At(0), metrics, series);
  v1::PrefillMetrics prefill;
  prefill.set_node("prefill-a");
  record.StampFirstToken(prefill, At(1));
  prefill.set_node("reused for another message");
  const v1::RequestMetrics queued = record.Finish(At(2));

  record.StampDecoderStart(At(3));
  record.StampFallback(Fallback::kTimeout, "late");
  EXPECT_TRUE(record.Finish(At(4)).decode().has_start_time());
  EXPECT_EQ(prefill.node(), "reused for another message");
  EXPECT_EQ(queued.prefill().node(), "prefill-a");
  EXPECT_FALSE(queued.decode().has_start_time());
  EXPECT_EQ(queued.decode().finish_time(), 1002);
}

TEST(DecodeRoleDraftTest, ChecksAPrefillNodesDraftAsFarAsItsTokensExist) {
  const wire::Job job = CountingJob(10, 8);
  const std::vector<TokenId> reference = Reference(job);
  for (const TokenId unknown : {-1, HashModel::kVocabSize}) {
    Bench bench;
    bench.draft_depth = 4;
    bench.Start(1, job, "prefill-a:1");
    wire::PrefillReply reply = bench.Prefill(job);
    for (const TokenId token : {reference[1], unknown, reference[3]}) reply.add_draft(token);
    bench.role.OnPrefillReply(1, reply, At(0));
    bench.role.OnKvDone(1, kDelivered, At(0));
    bench.RunAll();
    EXPECT_EQ(bench.Tokens(1), reference);
    EXPECT_EQ(bench.Last().metrics().speculation().draft_tokens(), 1);
    EXPECT_EQ(bench.Last().metrics().speculation().accepted_tokens(), 1);
    EXPECT_THAT(bench.Last().metrics().speculation().accepted_by_position(), ElementsAre(1));
  }
}

TEST_F(DecodeRoleTest, SpeculatesAtTheFullDepthOrADefault) {
  for (const auto& [keys, tokens, steps] : std::vector<std::tuple<std::string, int, int>>{
           {R"("ngram", "num_speculative_tokens": 5)", 5, 0},
           {R"("ngram")", 8, 0},
           {R"("ngram", "adaptive": false)", 3, 0},
           {R"("mtp")", 3, 3},
           {R"("mtp", "num_model_steps": 2)", 2, 2},
           {R"("eagle3", "model": "a/b", "num_speculative_tokens": 5)", 5, 5},
           {R"("mtp", "mtp_strategy": "with_ngram")", 8, 1},
           {R"("mtp", "mtp_strategy": "with_ngram", "num_model_steps": 9)", 9, 9}}) {
    ASSERT_OK_AND_ASSIGN(const auto config, ResolveForDecode(R"({"method": )" + keys + "}"));
    EXPECT_EQ(config.num_speculative_tokens, tokens) << keys;
    EXPECT_EQ(config.num_model_steps, steps) << keys;
  }
  EXPECT_EQ(ResolveForDecode("")->num_speculative_tokens, 0);
}

TEST_F(DecodeRoleTest, BlocksFromUnlikeNumericsAreSharedOnlyAmongSuchJobs) {
  const auto cached_tokens = [&](StreamId id, bool unlike) {
    job_.set_unlike_numerics(unlike);
    Start(id, job_, "");
    RunAll();
    return Last().metrics().decode().cached_tokens();
  };
  EXPECT_EQ(cached_tokens(1, true), 0);
  EXPECT_EQ(cached_tokens(2, true), 16);
  EXPECT_EQ(cached_tokens(3, false), 0);
}

TEST_F(DecodeRoleTest, AsksForItsOwnNumericsUnlessTheRouterWaivedThem) {
  for (const StreamId id : {1, 2}) {
    job_.set_unlike_numerics(id == 2);
    Start(id, job_, "p:1");
    role.OnLinked(id, 77, At(0));
    Settle();
    const wire::PrefillRequest call = All<DecodeRole::CallPrefill>().at(id - 1).message;
    EXPECT_EQ(call.has_numerics(), id == 1);
    EXPECT_FALSE(call.job().unlike_numerics());
  }
}

}  // namespace
}  // namespace baton
