#include "absl/strings/str_join.h"
#include "router/core_testing.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using enum absl::StatusCode;

constexpr char kOtherKernels[] = "fingerprint { numerics { key: 'kernels' value: '2' } }";

class FailoverTest : public CoreTest {
 protected:
  // A request that has had the tokens "ab" from d1. The other nodes come up after that.
  RequestId BeginOnFirstNode(const std::map<std::string, std::string>& others) {
    Add("d1");
    Start();
    const RequestId id = Begin();
    Hear(id, 0, "ab");
    for (const auto& [address, more] : others) Add(address, more);
    Pass(Discovery::kLookupPeriod);
    return id;
  }
};

TEST_F(FailoverTest, StreamGoesOnElsewhereWithItsSeedPromptAndOutput) {
  const RequestId id = BeginOnFirstNode({{"d2", ""}, {"p1", ""}});
  const Attempt first = Latest(id);
  Kill("d1");
  EXPECT_EQ(Latest(id).node, "d2");
  EXPECT_THAT(Latest(id).start, IsProto(R"(prefill_address: 'p1' job { id: 'job1-1' prompt: [1, 2]
      output: [97, 98] sampling { seed: 5 } max_tokens: 8 stop_token_ids: 36 resumed: true
      age_seconds: 2 })"));
  Hear(first, 2, "X", length_);
  Run(core_->OnJobEnd(first.stream, absl::UnavailableError(""), now_));
  Hear(id, 1, "bc$",
       "finish { reason: FINISH_REASON_STOP metrics { decode { cached_tokens: 4 } } }");
  EXPECT_THAT(Texts(id), ElementsAre("ab", "c"));
  EXPECT_THAT(Last(id).usage(), IsProto("prompt_tokens: 2 completion_tokens: 4 cached_tokens: 2"));
  EXPECT_EQ(Last(id).metrics().migrations(), 1);
  EXPECT_FALSE(Last(id).metrics().unlike_numerics());
  EXPECT_EQ(metrics_.failure_migrations.Value(), 1);
  EXPECT_EQ(metrics_.prompt_tokens.Value(), 2);
  EXPECT_EQ(metrics_.generated_tokens.Value(), 4);
}

TEST_F(FailoverTest, LossAtAnyPositionKeepsCharactersAndStopStringsWhole) {
  const std::string tokens = "a😀END";
  Add("d1");
  Add("d2");
  Start();
  for (int cut = 0; cut < tokens.size(); ++cut) {
    const RequestId id = Begin("", {"END"});
    Hear(id, 0, tokens.substr(0, cut));
    Break(id, absl::UnavailableError(""));
    ASSERT_EQ(Latest(id).start.job().output_size(), cut);
    Hear(id, cut, tokens.substr(cut), length_);
    EXPECT_EQ(absl::StrJoin(Texts(id), ""), "a😀");
    EXPECT_EQ(Last(id).finish_reason(), v1::FINISH_REASON_STOP);
  }
}

TEST_F(FailoverTest, WholeReplyEndsWithoutAnotherAttempt) {
  Add("d1");
  Start();
  const std::vector<RequestId> ids = {Begin("max_tokens: 2"), Begin("max_tokens: 2"),
                                      Begin("", {"b"})};
  Hear(ids[0], 0, "ab");
  Hear(ids[1], 0, "a$");
  Hear(ids[2], 0, "ab");
  Kill("d1");
  EXPECT_EQ(Last(ids[0]).finish_reason(), v1::FINISH_REASON_LENGTH);
  EXPECT_EQ(Last(ids[1]).finish_reason(), v1::FINISH_REASON_STOP);
  EXPECT_EQ(Last(ids[2]).finish_reason(), v1::FINISH_REASON_STOP);
}

TEST_F(FailoverTest, LostPrefillNodeMovesNoRequest) {
  Add("d1");
  Add("p1");
  Start();
  Begin();
  Kill("p1");
  EXPECT_THAT(Only<act::CancelJob>(log_), IsEmpty());
}

TEST_F(FailoverTest, FrozenNodeLosesItsStreamsAndWhatItSaysOnWakingIsIgnored) {
  const RequestId id = BeginOnFirstNode({{"d2", ""}});
  const Attempt first = Latest(id);
  frozen_ = {"d1"};
  Pass(5s);
  EXPECT_EQ(Latest(id).node, "d2");
  EXPECT_THAT(Only<act::CancelJob>(log_),
              ElementsAre(Field(&act::CancelJob::stream, first.stream)));
  Hear(first, 2, "X");
  EXPECT_THAT(Texts(id), ElementsAre("ab"));
}

TEST_F(FailoverTest, StreamCancelledOnAFrozenNodeEndsAtOnceAndIsNotResumed) {
  const RequestId id = BeginOnFirstNode({{"d2", ""}});
  frozen_ = {"d1"};
  Run(core_->OnHangUp(id));
  EXPECT_THAT(EndOf(id), EndedWith(kCancelled, ""));
  Pass(10s);
  EXPECT_THAT(attempts_, SizeIs(1));
}

TEST_F(FailoverTest, StalledNodeLosesItsStreamsAndIsUsedAgainOnceItRuns) {
  const RequestId id = BeginOnFirstNode({});
  Report("d1", "stalled: true");
  EXPECT_FALSE(core_->ready());
  Pass(5s);
  EXPECT_THAT(attempts_, SizeIs(1));
  nodes_["d1"].clear_stalled();
  Pass(Membership::kHeartbeatPeriod);
  EXPECT_THAT(AttemptsAt(id), SizeIs(2));
}

TEST_F(FailoverTest, DrainingNodeKeepsItsStreamsAndGetsNoNewOne) {
  const RequestId id = BeginOnFirstNode({{"d2", "load { running: 50 }"}});
  Report("d1", "draining: true");
  EXPECT_EQ(Latest(Begin()).node, "d2");
  Hear(id, 2, "$", stop_);
  EXPECT_EQ(Last(id).metrics().migrations(), 0);
}

TEST_F(FailoverTest, StreamWaitsForItsNodeToRestart) {
  const RequestId id = BeginOnFirstNode({});
  Kill("d1");
  Pass(options_.failover_timeout - 1s);
  EXPECT_EQ(metrics_.waiting.Value(), 1);
  Add("d1");
  Pass(Membership::kReopenDelay);
  Hear(id, 2, "c", length_);
  EXPECT_EQ(Last(id).metrics().migrations(), 1);
}

TEST_F(FailoverTest, StreamNeverMovesToAnotherModelAndItsWaitIsBounded) {
  const RequestId id = BeginOnFirstNode({{"d2", kOtherWeights}});
  Kill("d1");
  EXPECT_EQ(Latest(Begin()).node, "d2");
  Pass(options_.failover_timeout - 1s);
  EXPECT_FALSE(EndOf(id));
  Pass(1s);
  EXPECT_THAT(EndOf(id), EndedWith(kUnavailable, "Socket closed; no node with the same model"));
  EXPECT_THAT(AttemptsAt(id), SizeIs(1));
}

TEST_F(FailoverTest, RequestWithoutATokenMayMoveToAnotherModel) {
  Add("d1");
  Add("d2", kOtherWeights);
  Start();
  const RequestId id = Begin();
  Kill(Latest(id).node);
  Hear(id, 0, "$", stop_);
  EXPECT_EQ(Last(id).system_fingerprint(), Info(Latest(id).node).system_fingerprint());
  EXPECT_FALSE(Last(id).metrics().unlike_numerics());
}

TEST_F(FailoverTest, OtherNumericsAreALastResortThatTheRecordShows) {
  const RequestId id = BeginOnFirstNode({{"d2", "load { running: 50 }"}, {"d3", kOtherKernels}});
  Kill("d1");
  EXPECT_EQ(Latest(id).node, "d2");
  Break(id, absl::UnavailableError("reset"));
  Pass(Itinerary::kLossPause * 2);
  EXPECT_EQ(Latest(id).node, "d2");
  Kill("d2");
  Hear(id, 2, "$", stop_);
  EXPECT_TRUE(Last(id).metrics().unlike_numerics());
  EXPECT_EQ(Last(id).system_fingerprint(), Info("d3").system_fingerprint());
}

TEST_F(FailoverTest, RequestThatKillsItsNodesTakesDownOnlySoMany) {
  options_.max_failovers = 2;
  for (const char* node : {"d1", "d2", "d3", "d4"}) Add(node);
  Start();
  const RequestId id = Begin();
  for (int i = 0; i < 3; ++i) {
    ASSERT_FALSE(EndOf(id));
    Hear(id, i, "a");
    const std::string node = Latest(id).node;
    // One death shows on two streams.
    Break(id, absl::UnavailableError("Socket closed"));
    Kill(node);
  }
  EXPECT_THAT(EndOf(id), EndedWith(kUnavailable, "used up its 2 failovers"));
  EXPECT_THAT(attempts_, SizeIs(3));
  EXPECT_EQ(CountNotices("Giving up job job1"), 1);
}

TEST_F(FailoverTest, DrainsAndRefusalsDoNotCountAsFailures) {
  options_.max_failovers = 0;
  for (const char* node : {"d1", "d2", "d3", "d4", "d5"}) Add(node);
  Start();
  const RequestId id = Begin();
  Break(id, absl::AbortedError("it drains"));
  Break(id, absl::ResourceExhaustedError("full"));
  Report(Latest(id).node, "draining: true");
  Kill(Latest(id).node);
  Report(Latest(id).node, "draining: true");
  Break(id, absl::UnavailableError("Socket closed"));
  Hear(id, 0, "$", stop_);
  EXPECT_EQ(Last(id).metrics().migrations(), 3);
  EXPECT_EQ(metrics_.drain_migrations.Value(), 3);
}

TEST_F(FailoverTest, NodeThatAlwaysSendsARequestAwayDoesNotKeepItForever) {
  const RequestId id = BeginOnFirstNode({});
  for (int i = 0; i < 40 && !EndOf(id); ++i) {
    Break(id, absl::AbortedError("go away"));
    Pass(Itinerary::kLossPause * 2);
  }
  EXPECT_THAT(EndOf(id), EndedWith(kUnavailable, "go away"));
}

TEST_F(FailoverTest, NodeThatBreaksTheProtocolHasFailedButItsGoodTokensStand) {
  options_.max_failovers = 0;
  Add("d1");
  Start();
  const std::vector<RequestId> ids = {Begin(), Begin(), Begin()};
  Hear(ids[0], 0, "", "tokens { position: 2 id: 97 } tokens { position: 4 id: 99 }" + length_);
  EXPECT_THAT(Texts(ids[0]), ElementsAre("a"));
  EXPECT_THAT(EndOf(ids[0]), EndedWith(kUnavailable, "skipped position 3"));
  Hear(ids[1], 0, "", "tokens { position: 2 top_ids: 1 }");
  EXPECT_THAT(EndOf(ids[1]), EndedWith(kUnavailable, "logprobs"));
  Break(ids[2], absl::OkStatus());
  EXPECT_THAT(EndOf(ids[2]), EndedWith(kUnavailable, "early"));

  const RequestId too_long = Begin();
  Hear(too_long, 0, "123456789");
  EXPECT_THAT(Texts(too_long), ElementsAre("12345678", ""));
  EXPECT_EQ(Last(too_long).finish_reason(), v1::FINISH_REASON_LENGTH);
}

TEST_F(FailoverTest, NewRequestWaitsOnlyDuringAFreshOutage) {
  Start();
  EXPECT_THAT(EndOf(Begin()), EndedWith(kUnavailable, "no decode node is up"));
  Add("d1");
  Pass(Discovery::kLookupPeriod);
  Kill("d1");
  const RequestId early = Begin();
  EXPECT_THAT(EndOf(Begin("max_tokens: 9")), EndedWith(kInvalidArgument, "max_tokens"));
  Pass(options_.failover_timeout / 2);
  const RequestId late = Begin();
  Pass(options_.failover_timeout / 2 + 1s);
  EXPECT_THAT(EndOf(early), EndedWith(kUnavailable, "no decode node is up"));
  EXPECT_THAT(EndOf(Begin()), EndedWith(kUnavailable, "no decode node is up"));
  Add("d1");
  Pass(Membership::kReopenDelay);
  Hear(late, 0, "$", stop_);
  EXPECT_EQ(Last(late).metrics().migrations(), 0);
}

}  // namespace
}  // namespace baton
