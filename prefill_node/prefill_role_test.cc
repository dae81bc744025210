#include "prefill_node/prefill_role.h"

#include <algorithm>
#include <array>

#include "base/testing.h"
#include "node/role_testing.h"
#include "prefill_node/speculative_config.h"

namespace baton {
namespace {

using Bench = RoleBench<PrefillRole>;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::SizeIs;

wire::PrefillRequest Request(int prompt_tokens, int first_block = 0) {
  wire::PrefillRequest request;
  *request.mutable_job() = CountingJob(prompt_tokens, 30);
  request.set_link_epoch(77);
  request.set_transfer_id(5);
  request.set_first_block(first_block);
  return request;
}

TEST(PrefillRoleTest, OffersWholeBlocksLayerByLayerAndNeverDecodes) {
  Bench bench;
  bench.role.OnRequest(1, Request(20), At(1));
  bench.Step(At(3));
  bench.RunAll(At(7));
  EXPECT_THAT(bench.All<PrefillRole::BeginKv>(), ElementsAre(FieldsAre(1, 77, 5, SizeIs(3))));
  EXPECT_THAT(
      bench.All<PrefillRole::MarkKvReady>(),
      ElementsAre(FieldsAre(1, 1, 1), FieldsAre(1, 1, 2), FieldsAre(1, 3, 1), FieldsAre(1, 3, 2)));
  const auto replies = bench.All<PrefillRole::Reply>();
  ASSERT_THAT(replies, SizeIs(1));
  EXPECT_EQ(replies[0].message.token().position(), 20);
  const v1::PrefillMetrics& record = replies[0].message.metrics();
  EXPECT_EQ(record.node(), "node-a");
  EXPECT_EQ(record.receive_time(), 1001);
  EXPECT_EQ(record.start_time(), 1003);
  EXPECT_EQ(record.first_token_time(), 1007);
  EXPECT_EQ(record.queue_seconds(), 2);
  EXPECT_EQ(record.compute_seconds(), 4);

  // The token did not wait for the last bytes, and the blocks do.
  EXPECT_THAT(bench.All<PrefillRole::EndStream>(), IsEmpty());
  EXPECT_EQ(bench.scheduler.blocks().held, 3);
  bench.role.OnKvDone(1, {});
  bench.Settle();
  EXPECT_THAT(bench.All<PrefillRole::EndStream>(), ElementsAre(FieldsAre(1, absl::OkStatus(), _)));
  EXPECT_TRUE(bench.IsClean());
}

TEST(PrefillRoleTest, SendsOnlyWhatDecodeLacksAndCachedBlocksAtOnce) {
  Bench bench;
  bench.role.OnRequest(1, Request(30), At(0));
  bench.RunAll();
  bench.role.OnKvDone(1, {});
  bench.Settle();
  bench.actions.clear();

  bench.role.OnRequest(2, Request(30, 1), At(0));
  bench.RunAll();
  EXPECT_THAT(bench.All<PrefillRole::BeginKv>(), ElementsAre(FieldsAre(2, 77, 5, SizeIs(3))));
  EXPECT_THAT(bench.All<PrefillRole::MarkKvReady>(),
              ElementsAre(FieldsAre(2, 2, 2), FieldsAre(2, 3, 1), FieldsAre(2, 3, 2)));
  EXPECT_EQ(bench.All<PrefillRole::Reply>().at(0).message.metrics().cached_tokens(), 24);
  EXPECT_EQ(bench.metrics.looked_up_tokens.Value(), 60);
}

TEST(PrefillRoleTest, GoesOnFromAResumedJobsOutputWithItsPenalties) {
  wire::PrefillRequest request = Request(15);
  wire::Job& job = *request.mutable_job();
  job.mutable_sampling()->set_frequency_penalty(1);
  Bench whole;
  ASSERT_OK(whole.intake.Add(1, job, KvFlow::kLocal, {}));
  std::vector<TokenId> tokens;
  while (tokens.size() < 4) {
    const StepPlan plan = whole.scheduler.Plan();
    const std::vector<Sample> samples = whole.model.Run(plan.batch);
    whole.scheduler.Commit(plan, samples);
    if (!samples.empty()) tokens.push_back(samples[0].token);
  }

  job.mutable_output()->Add(tokens.begin(), tokens.begin() + 3);
  Bench bench;
  bench.role.OnRequest(1, request, At(0));
  bench.RunAll();
  const wire::Token token = bench.All<PrefillRole::Reply>().at(0).message.token();
  EXPECT_EQ(token.position(), 18);
  EXPECT_EQ(token.id(), tokens[3]);
  EXPECT_THAT(bench.All<PrefillRole::MarkKvReady>().back(), FieldsAre(1, 3, 2));
}

TEST(PrefillRoleTest, StopsComputingWhenTheLinkBreaks) {
  Bench bench;
  bench.role.OnRequest(1, Request(40), At(0));
  bench.Step();
  bench.role.OnKvDone(1, {.status = absl::UnavailableError("link lost")});
  EXPECT_FALSE(bench.Step());
  EXPECT_THAT(bench.All<PrefillRole::EndStream>().at(0).status,
              IsError(absl::StatusCode::kUnavailable, "link lost"));
  EXPECT_TRUE(bench.IsClean());
}

TEST(PrefillRoleTest, EndsOnceAndFreesAtTheFenceInEveryOrderOfEvents) {
  std::array order = {0, 1, 2};
  do {
    Bench bench;
    bench.role.OnRequest(1, Request(20), At(0));
    bench.Step();
    bool fenced = false;
    for (const int event : {order[0], order[0], order[1], order[1], order[2], order[2]}) {
      if (event == 0) bench.RunAll();
      if (event == 1) bench.role.OnHangUp(1);
      if (event == 2) bench.role.OnKvDone(1, {});
      fenced |= event == 2;
      bench.Settle();
      EXPECT_TRUE(fenced || bench.scheduler.blocks().held == 3);
    }
    EXPECT_THAT(bench.All<PrefillRole::EndStream>(), SizeIs(1));
    EXPECT_TRUE(bench.IsClean());
  } while (std::ranges::next_permutation(order).found);
}

TEST(PrefillRoleTest, RefusesWhatItCannotCompute) {
  Bench bench;
  bench.role.OnRequest(1, Request(16, 2), At(0));
  bench.role.OnRequest(2, Request(64), At(0));
  bench.role.OnRequest(3, Request(0), At(0));
  bench.Settle();
  const auto ends = bench.All<PrefillRole::EndStream>();
  ASSERT_THAT(ends, SizeIs(3));
  EXPECT_THAT(ends[0].status, IsError(absl::StatusCode::kInvalidArgument, "first_block"));
  EXPECT_THAT(ends[1].status, IsError(absl::StatusCode::kInvalidArgument, "max_model_len"));
  EXPECT_THAT(ends[2].status, IsError(absl::StatusCode::kInvalidArgument, "prompt"));
  EXPECT_TRUE(bench.IsClean());
}

TEST(PrefillRoleTest, HandsOverTheFirstDraftAndNotTheBlockThatItTook) {
  Bench bench;
  bench.guesses = {{42}};
  bench.role.OnRequest(1, Request(8), At(0));
  bench.RunAll();
  EXPECT_EQ(bench.scheduler.blocks().held, 2);
  EXPECT_THAT(bench.All<PrefillRole::BeginKv>(), ElementsAre(FieldsAre(1, 77, 5, SizeIs(1))));
  EXPECT_THAT(bench.All<PrefillRole::Reply>().at(0).message.draft(), ElementsAre(42));
}

TEST(PrefillRoleTest, ForcesANetworkToOneStep) {
  ASSERT_OK_AND_ASSIGN(const SpeculativeConfig config, ResolveForPrefill(R"({"method": "mtp",
      "num_speculative_tokens": 5, "num_model_steps": 3, "mtp_strategy": "with_ngram"})"));
  EXPECT_EQ(config.num_speculative_tokens, 1);
  EXPECT_EQ(config.num_model_steps, 1);
  EXPECT_FALSE(config.adaptive);
}

TEST(PrefillRoleTest, ChecksALookupConfigAndDraftsNothing) {
  ASSERT_OK_AND_ASSIGN(const SpeculativeConfig config,
                       ResolveForPrefill(R"({"method": "ngram", "num_speculative_tokens": 5})"));
  EXPECT_EQ(config.method, SpeculativeMethod::kNgram);
  EXPECT_EQ(config.num_speculative_tokens, 0);
  EXPECT_THAT(ResolveForPrefill(R"({"method": "ngram", "depth": 5})"),
              IsError(absl::StatusCode::kInvalidArgument, "depth"));
}

TEST(PrefillRoleTest, RefusesAJobThatWasMeantForOtherNumerics) {
  Bench bench;
  wire::PrefillRequest request = Request(20);
  request.set_numerics("kernels=2");
  bench.role.OnRequest(1, request, At(0));
  bench.RunAll();
  EXPECT_THAT(bench.All<PrefillRole::EndStream>().at(0).status,
              IsError(absl::StatusCode::kFailedPrecondition, "numerics"));
  EXPECT_THAT(bench.All<PrefillRole::BeginKv>(), IsEmpty());
}

}  // namespace
}  // namespace baton
