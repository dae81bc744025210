// The decode role inside a NodeCore: what routers hear, overload, faulty callers, stalls and drain.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/testing.h"
#include "decode_node/decode_role.h"
#include "node/node_testing.h"

namespace baton {
namespace {

using absl::StatusCode;
using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

class DecodeNodeTest : public testing::Test, public NodeBench<DecodeRole> {
 protected:
  void Start(StreamId id, wire::Job job, const char* prefill = "", const char* peer = "router") {
    job.set_id("job-" + std::to_string(id));
    wire::DecodeRequest request;
    *request.mutable_start()->mutable_job() = job;
    request.mutable_start()->set_prefill_address(prefill);
    Call(id, request, peer);
  }

  wire::NodeStatus Status() {
    Heartbeat();
    return statuses.back();
  }

  void FailTransfer(StreamId id, const absl::Status& error = absl::UnavailableError("lost")) {
    role.OnKvDone(id, {error}, now);
    Settle();
  }

  // Starts a request and says whether it went to the prefill node "p:1".
  bool HandsOff(StreamId id) {
    Start(id, CountingJob(3, 1), "p:1");
    const bool handed_off = running == nullptr;
    RunAll();
    return handed_off;
  }

  std::vector<StreamId> OrderOfEnds() const {
    std::vector<StreamId> order;
    for (const DecodeRole::Action& action : actions) {
      const auto* end = std::get_if<DecodeRole::EndStream>(&action);
      if (end != nullptr && end->status.ok()) order.push_back(end->id);
    }
    return order;
  }
};

TEST_F(DecodeNodeTest, JobsWaitForTheirGuidesInTheQueueAndOneOrderIsOutAtATime) {
  wire::Job job = CountingJob(3, 2);
  job.set_grammar("unread here");
  job.add_output(7);
  for (const StreamId id : {1, 2, 3}) Start(id, job);
  EXPECT_THAT(ends.at(3), IsError(StatusCode::kResourceExhausted, "queue"));
  EXPECT_EQ(Status().load().waiting(), 2);
  ASSERT_EQ(guide_orders.size(), 1);
  EXPECT_THAT(guide_orders[0].output, ElementsAre(7));

  role.OnHangUp(1);
  Settle();
  EXPECT_EQ(guide_orders.size(), 1);
  core.OnGuide(1, absl::InvalidArgumentError("too late"));
  Settle();
  ASSERT_EQ(guide_orders.size(), 2);
  core.OnGuide(guide_orders[1].id, absl::InvalidArgumentError("no good"));
  Settle();
  EXPECT_THAT(ends.at(2), IsError(StatusCode::kInvalidArgument, "grammar: no good"));
  EXPECT_EQ(Status().load().waiting(), 0);
  EXPECT_FALSE(Step());
}

TEST_F(DecodeNodeTest, ReportsItsLoadArrivalsCostsAndCache) {
  EXPECT_EQ(statuses.at(0).name(), "node-a");
  EXPECT_EQ(statuses[0].block_size(), 8);
  EXPECT_EQ(statuses[0].max_model_len(), 64);
  EXPECT_TRUE(statuses[0].cache().reset());

  Start(1, CountingJob(13, 1));
  Start(2, CountingJob(60, 1));
  wire::NodeStatus status = Status();
  EXPECT_THAT(status.arrived_jobs(), ElementsAre("job-1", "job-2"));
  EXPECT_EQ(status.load().total_blocks(), 8);
  EXPECT_EQ(status.load().available_blocks(), 6);
  EXPECT_EQ(status.load().running(), 1);
  EXPECT_EQ(status.load().waiting(), 1);
  EXPECT_EQ(status.load().queued_tokens(), 73);
  EXPECT_EQ(status.load().queued_blocks(), 8);
  EXPECT_EQ(status.load().max_waiting(), 2);

  role.OnHangUp(2);
  Step(milliseconds(17));
  Step(milliseconds(6));
  Wait(NodeCore::kTickPeriod);
  status = statuses.back();
  const BlockKey key = KeyOf(HashBlock({}, std::vector<TokenId>{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_THAT(status.cache().added(), ElementsAre(key));
  EXPECT_EQ(status.load().available_blocks(), 8);
  EXPECT_NEAR(status.costs().step_seconds(), 0.005, 1e-9);
  EXPECT_NEAR(status.costs().row_seconds(), 0.001, 1e-9);

  wire::Job other = CountingJob(60, 1);
  other.set_prompt(0, 500);
  Start(3, other);
  EXPECT_THAT(Status().cache().removed(), ElementsAre(key));
}

TEST_F(DecodeNodeTest, SaysAtOnceThatAFullQueueHasRoom) {
  for (StreamId id = 1; id <= 3; ++id) Start(id, CountingJob(60, 2));
  ASSERT_EQ(Status().load().waiting(), 2);
  const size_t before = statuses.size();
  for (const StreamId id : {3, 2}) {
    role.OnHangUp(id);
    Settle();
  }
  ASSERT_EQ(statuses.size(), before + 1);
  EXPECT_EQ(statuses.back().load().waiting(), 1);
}

TEST_F(DecodeNodeTest, ReportsWhatAHandoffCostsBeyondThePrefill) {
  Start(1, CountingJob(20, 6), "p:1");
  role.OnLinked(1, 77, now);
  Wait(seconds(3));
  wire::PrefillReply reply;
  reply.mutable_token()->set_position(20);
  reply.mutable_metrics()->set_queue_seconds(0.5);
  reply.mutable_metrics()->set_compute_seconds(2);
  role.OnPrefillReply(1, reply, now);
  role.OnKvDone(1, {}, now);
  EXPECT_EQ(Status().costs().handoff_seconds(), 0.5);
}

TEST_F(DecodeNodeTest, RefusesNewJobsWhenFullAndServesByPriorityResumedAndAge) {
  wire::Job job = CountingJob(60, 1);  // The pool holds one.
  const auto start = [&](StreamId id, int priority, bool resumed, double age) {
    job.set_prompt(0, static_cast<int>(id));
    job.set_priority(priority);
    job.set_resumed(resumed);
    job.set_age_seconds(age);
    Start(id, job);
  };
  start(1, 0, false, 0);
  start(2, 0, false, 1);
  start(3, 0, false, INFINITY);
  start(4, 0, false, 0);
  start(5, 1, true, 9);
  start(6, 0, true, 0);
  EXPECT_THAT(ends.at(4), IsError(StatusCode::kResourceExhausted, "queue is full"));
  RunAll();
  EXPECT_THAT(OrderOfEnds(), ElementsAre(1, 6, 3, 2, 5));
  EXPECT_EQ(metrics.refused_full.Value(), 1);
}

TEST_F(DecodeNodeTest, BoundsResumedJobsTooAndCallsWhatCanNeverFitInvalid) {
  wire::Job job = CountingJob(60, 1);
  job.set_resumed(true);
  for (StreamId id = 1000; id < 2000; ++id) Start(id, job);
  EXPECT_EQ(Status().load().waiting(), 2 * 2 + kOptions.max_num_seqs);
  Start(1, CountingJob(40, 25));
  EXPECT_THAT(ends.at(1), IsError(StatusCode::kInvalidArgument, "max_model_len"));
}

TEST_F(DecodeNodeTest, KeepsPromptsToABudgetOnceItHasHeardOfAPrefillNode) {
  Start(1, CountingJob(1, 20));
  Start(2, CountingJob(40, 1));
  Step();
  EXPECT_EQ(running->batch.tokens.size(), 12);
  wire::WatchRequest request;
  request.add_prefill_addresses("p:1");
  core.OnWatch(kWatch, request, now);
  Settle();
  EXPECT_EQ(std::get<DecodeRole::MeetPrefill>(actions.back()).address, "p:1");
  Step();
  EXPECT_EQ(running->batch.tokens.size(), 1 + 3);
}

TEST_F(DecodeNodeTest, APromptIsQueuedHereOnlyOnceThisNodeHasTakenItOver) {
  Start(1, CountingJob(20, 2), "p:1");
  Wait(seconds(1));
  EXPECT_EQ(metrics.queued_prompt_tokens.Value(), 0);
  EXPECT_EQ(metrics.kv_usage.Value(), 3.0 / 8);
  FailTransfer(1);
  Wait(seconds(2));
  EXPECT_EQ(metrics.queued_prompt_tokens.Value(), 20);
  RunAll();
  Wait(seconds(1));
  EXPECT_EQ(metrics.queued_prompt_tokens.Value(), 0);
  EXPECT_EQ(metrics.kv_usage.Value(), 0);
  EXPECT_EQ(metrics.busy_seconds.Value(), 2);
  EXPECT_EQ(metrics.computed_prompt_tokens.Value(), 20);
  EXPECT_EQ(metrics.computed_tokens.Value(), 21);
}

TEST_F(DecodeNodeTest, RefusedAndCancelledJobsAreSummarizedToo) {
  wire::Job job = CountingJob(3, 1000);
  job.set_request_id("mine");
  Start(1, job);
  job.set_max_tokens(5);
  Start(2, job);
  Step();
  role.OnHangUp(2);
  Settle();
  std::vector<std::string> lines;
  for (const DecodeRole::Action& action : actions) {
    if (const auto* end = std::get_if<DecodeRole::EndStream>(&action); end && end->job) {
      lines.push_back(absl::StrCat(end->job->request_id, " ", end->job->job_id, " ",
                                   end->job->completion_tokens, " ",
                                   end->job->record.decode().node()));
    }
  }
  EXPECT_THAT(lines, ElementsAre("mine job-1 0 ", "mine job-2 1 node-a"));
}

TEST_F(DecodeNodeTest, RisksNoRequestOnAPrefillNodeUntilItsLinkIsBack) {
  const absl::Status silent = absl::DeadlineExceededError("silent");
  for (StreamId id = 1; id <= 10; ++id) {
    role.OnLinkChanged("p:1", silent, now);
    Wait(seconds(20));
    EXPECT_THAT(statuses.back().unreachable_prefill(), ElementsAre("p:1"));
    EXPECT_FALSE(HandsOff(id));
  }
  const auto& reply = std::get<DecodeRole::Reply>(actions.at(actions.size() - 2)).message;
  EXPECT_THAT(reply.finish().metrics().decode().fallback_reason(), HasSubstr("p:1 was out of"));
  EXPECT_THAT(registry.Render(), HasSubstr("_by_reason_total{reason=\"unreachable\"} 10\n"));
  role.OnLinkChanged("p:1", absl::OkStatus(), now);
  EXPECT_TRUE(HandsOff(11));
  EXPECT_THAT(Status().unreachable_prefill(), IsEmpty());

  // A node that has left the cluster is no longer dialled, and drops out of the report.
  role.OnLinkChanged("p:2", silent, now);
  Wait(seconds(61));
  EXPECT_THAT(statuses.back().unreachable_prefill(), IsEmpty());
}

TEST_F(DecodeNodeTest, BacksOffLongerAfterEachFailedHandoffAndTellsTheRouters) {
  StreamId id = 0;
  for (const int delay : {1, 2, 4, 8, 16, 30, 30}) {
    ASSERT_TRUE(HandsOff(++id));
    FailTransfer(id);
    RunAll();
    Wait(seconds(delay) - NodeCore::kTickPeriod);
    EXPECT_THAT(statuses.back().unreachable_prefill(), ElementsAre("p:1"));
    EXPECT_THAT(registry.Render(), HasSubstr("baton_unreachable_prefill_nodes 1"));
    EXPECT_FALSE(HandsOff(++id));
    EXPECT_OK(ends.at(id));
    Wait(NodeCore::kTickPeriod);
    EXPECT_THAT(statuses.back().unreachable_prefill(), IsEmpty());
  }
}

TEST_F(DecodeNodeTest, FailuresThatComeTogetherCountOnceAndACompletedHandoffClearsThem) {
  for (const StreamId first : {1, 11}) {
    ASSERT_TRUE(HandsOff(first));
    ASSERT_TRUE(HandsOff(first + 1));
    FailTransfer(first);
    FailTransfer(first + 1);
    RunAll();
    Wait(seconds(1));
    Start(first + 2, CountingJob(3, 2), "p:1");
    ASSERT_EQ(running, nullptr);
    wire::PrefillReply reply;
    reply.mutable_token()->set_position(3);
    role.OnKvDone(first + 2, {}, now);
    role.OnPrefillReply(first + 2, reply, now);
    Settle();
    RunAll();
  }
}

TEST_F(DecodeNodeTest, AFullDrainingOrSlowPrefillNodeIsNotOutOfReach) {
  StreamId id = 0;
  for (const StatusCode code : {StatusCode::kResourceExhausted, StatusCode::kAborted}) {
    ASSERT_TRUE(HandsOff(++id));
    role.OnLinked(id, 77, now);
    Wait(seconds(120));
    EXPECT_EQ(running, nullptr);
    EXPECT_TRUE(IsHealthy());
    role.OnPrefillEnd(id, {code, "not now"}, now);
    FailTransfer(id, absl::CancelledError());
    RunAll();
    EXPECT_OK(ends.at(id));
    EXPECT_THAT(Status().unreachable_prefill(), IsEmpty());
  }
}

TEST_F(DecodeNodeTest, DropsTheRequestsOfASilentRouterAndNoOthers) {
  Start(1, CountingJob(5, 9));
  Start(2, CountingJob(5, 9), "", "another connection");
  router_writes = false;
  Wait(Callers::kSilenceLimit - NodeCore::kTickPeriod);
  EXPECT_THAT(cuts, IsEmpty());
  Wait(NodeCore::kTickPeriod);
  EXPECT_THAT(cuts, ElementsAre(Key(1), Key(kWatch)));
  EXPECT_THAT(cuts[1], IsError(StatusCode::kUnavailable, "silent"));
  RunAll();
  EXPECT_THAT(OrderOfEnds(), ElementsAre(2));
  EXPECT_EQ(metrics.held_blocks.Value(), 0);
  EXPECT_EQ(metrics.routers.Value(), 0);
}

TEST_F(DecodeNodeTest, NeitherItsOwnPauseNorAnAbandonedWatchMakesARouterSilent) {
  Start(1, CountingJob(5, 9));
  Wait(seconds(1));
  now.steady += seconds(20);
  Wait(seconds(2));
  EXPECT_THAT(cuts, IsEmpty());
  core.OnWatchOpened(kWatch + 1, "router", now);
  Wait(seconds(20));
  EXPECT_THAT(cuts, ElementsAre(Key(kWatch)));
  EXPECT_TRUE(role.Serves(1));
}

TEST_F(DecodeNodeTest, CutsACallThatNeverStartsOrIsNotRead) {
  core.OnCallOpened(1, "router", now);
  unsent = {{2, 1}, {3, Callers::kMaxUnsent + 1}, {4, Callers::kMaxUnsent}};
  Start(2, CountingJob(5, 1));
  Start(3, CountingJob(5, 9));
  Start(4, CountingJob(5, 9));
  Step();
  Wait(Callers::kIdleLimit - NodeCore::kTickPeriod);
  EXPECT_THAT(cuts, ElementsAre(Key(3)));
  EXPECT_FALSE(role.Serves(3));
  Wait(NodeCore::kTickPeriod);
  EXPECT_THAT(cuts, ElementsAre(Key(1), Key(2), Key(3)));
  EXPECT_THAT(cuts[1], IsError(StatusCode::kDeadlineExceeded, "no request"));
  EXPECT_TRUE(role.Serves(4));
}

TEST_F(DecodeNodeTest, StaysHealthyWhileIdleOrBusyAndFailsIfItsDriverStops) {
  Wait(seconds(200));
  EXPECT_TRUE(IsHealthy());
  Start(1, CountingJob(5, 5));
  do {
    Wait(seconds(59));
    EXPECT_TRUE(IsHealthy());
  } while (Step());
  EXPECT_OK(ends.at(1));
  now.steady += seconds(60);
  EXPECT_FALSE(IsHealthy());
}

TEST_F(DecodeNodeTest, AStallFailsHealthAndSendsRequestsElsewhereUntilItIsOver) {
  Start(1, CountingJob(5, 5));
  Wait(seconds(60));
  EXPECT_FALSE(IsHealthy());
  EXPECT_TRUE(statuses.back().stalled());
  EXPECT_THAT(ends.at(1), IsError(StatusCode::kUnavailable, "stalled"));
  Start(2, CountingJob(5, 5));
  EXPECT_THAT(ends.at(2), IsError(StatusCode::kAborted, "stalled"));

  Step();
  Wait(NodeCore::kTickPeriod);
  EXPECT_TRUE(IsHealthy());
  EXPECT_FALSE(statuses.back().stalled());
  Start(3, CountingJob(5, 5));
  RunAll();
  EXPECT_OK(ends.at(3));
}

TEST_F(DecodeNodeTest, ADrainIsAnnouncedAtOnceAndWaitsForStreamsAndTheirLastMessages) {
  Start(1, CountingJob(5, 5));
  unsent[1] = 1;
  core.Drain(now);
  Settle();
  EXPECT_TRUE(statuses.back().draining());
  Start(2, CountingJob(5, 5));
  EXPECT_THAT(ends.at(2), IsError(StatusCode::kAborted, "draining"));
  Wait(seconds(10));
  RunAll();
  EXPECT_OK(ends.at(1));
  Wait(seconds(1));
  EXPECT_FALSE(core.drained());
  core.OnCallClosed(1);
  Wait(milliseconds(300));
  EXPECT_TRUE(core.drained());
}

TEST_F(DecodeNodeTest, ADrainHandsBackWhatIsLeftAndEndsInTimeEvenIfAStepDoesNot) {
  Start(1, CountingJob(5, 5));
  Start(2, CountingJob(5, 5), "p:1");
  core.Drain(now);
  Wait(milliseconds(24900));
  core.Drain(now);
  EXPECT_THAT(ends, IsEmpty());
  Wait(milliseconds(100));
  EXPECT_THAT(ends.at(1), IsError(StatusCode::kAborted, "draining"));
  EXPECT_THAT(ends.at(2), IsError(StatusCode::kAborted, "draining"));
  EXPECT_EQ(metrics.handed_back.Value(), 2);
  Wait(seconds(2));
  EXPECT_FALSE(core.drained());
  Wait(seconds(1));
  EXPECT_TRUE(core.drained());
}

}  // namespace
}  // namespace baton
