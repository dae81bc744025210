// What a router turns away: when the cluster is full, and when it drains.
#include "router/core_testing.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using enum absl::StatusCode;
using OverloadTest = CoreTest;
using DrainTest = CoreTest;

TEST_F(OverloadTest, BusyNodeIsPassedOverAndEachIsTriedOnce) {
  options_.max_failovers = 0;
  Add("d1");
  Add("d2");
  Start();
  const RequestId id = Begin();
  Break(id, absl::ResourceExhaustedError("full"));
  EXPECT_NE(Latest(id).node, attempts_[0].node);
  EXPECT_FALSE(Latest(id).start.job().resumed());
  Pass(1s);
  Break(id, absl::ResourceExhaustedError("full"));
  EXPECT_THAT(EndOf(id), EndedWith(kResourceExhausted, "every decode node"));
  EXPECT_EQ(metrics_.overloaded.Value(), 1);
  EXPECT_EQ(metrics_.failure_migrations.Value() + metrics_.drain_migrations.Value(), 0);
}

TEST_F(OverloadTest, FullClusterRefusesAtOnceAndWhatCanNeverFitIsABadRequest) {
  Add("d1", full_);
  Start();
  EXPECT_THAT(EndOf(Begin()), EndedWith(kResourceExhausted, "full"));
  EXPECT_THAT(EndOf(Begin("max_tokens: 9")), EndedWith(kInvalidArgument, "max_tokens"));
  EXPECT_THAT(attempts_, IsEmpty());
  Report("d1", roomy_);
  const RequestId id = Begin();
  Break(id, absl::InvalidArgumentError("it needs 9 blocks"));
  EXPECT_THAT(EndOf(id), EndedWith(kInvalidArgument, "it needs 9 blocks"));
}

TEST_F(OverloadTest, QueueBoundCountsOnlyRequestsWithoutANodeAndSparesResumedOnes) {
  options_.max_queued_requests = 2;
  Add("d1");
  Start();
  for (int i = 0; i < 5; ++i) Begin();
  const RequestId tokenizing = Arrive();
  EXPECT_FALSE(EndOf(Arrive()));
  EXPECT_THAT(EndOf(Arrive()), EndedWith(kResourceExhausted, "the router's queue"));
  Kill("d1");
  EXPECT_EQ(core_->Status().waiting_requests(), 5);
  Run(core_->OnHangUp(tokenizing));
  EXPECT_THAT(EndOf(Arrive()), EndedWith(kResourceExhausted, "the router's queue"));
}

TEST_F(OverloadTest, WaitingRequestsGoByPriorityThenResumedFirstThenByArrival) {
  Add("d1");
  Start();
  const RequestId early = Arrive();
  const RequestId resumed = Begin();
  const RequestId idle = Begin("priority: 1");
  Kill("d1");
  const RequestId late = Begin();
  const RequestId gone = Begin();
  const RequestId urgent = Begin("priority: -1");
  Prepare(early);
  Run(core_->OnHangUp(gone));
  attempts_.clear();
  Add("d1");
  Pass(Membership::kReopenDelay);
  const auto is = [](RequestId id) { return Field(&Attempt::id, id); };
  EXPECT_THAT(attempts_, ElementsAre(is(urgent), is(resumed), is(early), is(late), is(idle)));
  EXPECT_EQ(Latest(urgent).start.job().priority(), -1);
}

TEST_F(OverloadTest, ResumedRequestThatIsRefusedWaitsAndTriesAgain) {
  Add("d1");
  Add("d2");
  Start();
  const RequestId id = Begin();
  Kill(Latest(id).node);
  Break(id, absl::ResourceExhaustedError("full"));
  EXPECT_THAT(attempts_, SizeIs(2));
  Pass(Itinerary::kBusyPause * 2);
  Hear(id, 0, "$", stop_);
  EXPECT_EQ(Last(id).metrics().migrations(), 1);
}

TEST_F(OverloadTest, RequestThatWaitsForALongContextHoldsUpNoShorterOne) {
  Add("d1", "max_model_len: 20");
  Add("d2");
  Start();
  const RequestId longer = Begin("max_tokens: 15");
  Kill("d1");
  EXPECT_EQ(Latest(Begin()).node, "d2");
  EXPECT_THAT(AttemptsAt(longer), SizeIs(1));
  EXPECT_FALSE(EndOf(longer));
}

TEST_F(DrainTest, GoesUnreadyAtOnceAcceptsForTheDelayAndFinishesItsStreams) {
  Add("d1");
  Add("d2");
  Start();
  Run(core_->OnDrain(now_));
  EXPECT_FALSE(core_->ready());
  Pass(options_.drain_delay - 1ms);
  EXPECT_FALSE(core_->drained());
  const RequestId id = Arrive();
  Run(core_->OnDrain(now_));
  Pass(1ms);
  EXPECT_THAT(EndOf(Arrive()), EndedWith(kUnavailable, "stopping"));
  Prepare(id);
  Kill(Latest(id).node);
  EXPECT_FALSE(core_->drained());
  Hear(id, 0, "$", stop_);
  EXPECT_EQ(EndOf(id), absl::OkStatus());
  EXPECT_TRUE(core_->drained());
}

TEST_F(DrainTest, TimeoutEndsTheRestWithAnErrorEvenIfItIsShorterThanTheDelay) {
  options_.drain_timeout = 1s;
  Add("d1");
  Start();
  const RequestId running = Begin();
  const RequestId tokenizing = Arrive();
  Run(core_->OnDrain(now_));
  Pass(1s - 1ms);
  EXPECT_FALSE(EndOf(running));
  Pass(1ms);
  EXPECT_THAT(EndOf(running), EndedWith(kUnavailable, "drain timeout"));
  EXPECT_THAT(EndOf(tokenizing), EndedWith(kUnavailable, "drain timeout"));
  EXPECT_THAT(Only<act::CancelJob>(log_), SizeIs(1));
  EXPECT_TRUE(core_->drained());
}

}  // namespace
}  // namespace baton
