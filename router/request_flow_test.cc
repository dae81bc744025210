#include <algorithm>
#include <array>
#include <functional>

#include "router/core_testing.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using enum absl::StatusCode;

class RequestFlowTest : public CoreTest {
 protected:
  RequestFlowTest() {
    for (const char* node : {"p1", "d1", "d2"}) Add(node);
    Start();
  }
};

TEST_F(RequestFlowTest, RelaysEachTokenOnceAndRecordsTheTimes) {
  const RequestId id = Arrive();
  Pass(1s);
  Prepare(id);
  EXPECT_THAT(Latest(id).start, IsProto(R"(prefill_address: 'p1' job { id: 'job1' prompt: [1, 2]
      sampling { seed: 5 } max_tokens: 8 stop_token_ids: 36 age_seconds: 1 })"));
  Pass(2s);
  Hear(id, 0, "a");
  Pass(4s);
  Hear(id, 0, "ab");
  Pass(1s);
  Hear(id, 2, "c", R"(finish { reason: FINISH_REASON_LENGTH
                               metrics { prefill { cached_tokens: 1 } decode { node: 'd' } } })");
  EXPECT_THAT(Texts(id), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Last(id), IsProto("system_fingerprint: '" + Info("d1").system_fingerprint() + R"('
      request_id: 'mine' text: 'c' token_ids: 99 finish_reason: FINISH_REASON_LENGTH
      usage { prompt_tokens: 2 completion_tokens: 3 cached_tokens: 1 }
      metrics { prefill { cached_tokens: 1 } decode { node: 'd' } seed: 5
                router { arrival_time: 1000 first_token_time: 1003 finish_time: 1008
                         tokenize_seconds: 1 first_token_seconds: 3 total_seconds: 8
                         longest_gap_seconds: 4 } })"));
  EXPECT_EQ(metrics_.generated_tokens.Value(), 3);
  EXPECT_EQ(metrics_.finished.Value(), 1);
}

TEST_F(RequestFlowTest, EndOfSequenceCountsButHasNoText) {
  const RequestId id = Begin();
  Hear(id, 0, "$", stop_);
  EXPECT_THAT(Texts(id), ElementsAre(""));
  EXPECT_EQ(Last(id).finish_reason(), v1::FINISH_REASON_STOP);
  EXPECT_EQ(Last(id).usage().completion_tokens(), 1);
}

TEST_F(RequestFlowTest, CharacterIsSentWholeOrReplacedAtTheLimit) {
  const RequestId whole = Begin();
  Hear(whole, 0, "\xF0");
  Hear(whole, 1, "\x9F\x98\x80", length_);
  EXPECT_THAT(Texts(whole), ElementsAre("", "😀"));
  const RequestId cut = Begin();
  Hear(cut, 0, "\xF0\x9F", length_);
  EXPECT_THAT(Texts(cut), ElementsAre("\uFFFD"));
}

TEST_F(RequestFlowTest, StopStringIsNeverSentAndLaterTokensAreNotCounted) {
  const RequestId id = Begin("", {"END"});
  Hear(id, 0, "aE");
  Hear(id, 2, "N");
  Hear(id, 3, "Db");
  Hear(id, 5, "c");
  const auto writes = Only<act::WriteJob>(log_);
  ASSERT_THAT(writes, SizeIs(2));
  EXPECT_THAT(writes[1].message, IsProto("stop {}"));
  Hear(id, 6, "d", "finish { reason: FINISH_REASON_LENGTH metrics { decode { node: 'd' } } }");
  EXPECT_THAT(Texts(id), ElementsAre("a", "", "", ""));
  EXPECT_EQ(Last(id).finish_reason(), v1::FINISH_REASON_STOP);
  EXPECT_EQ(Last(id).usage().completion_tokens(), 4);
  EXPECT_EQ(Last(id).metrics().decode().node(), "d");
}

TEST_F(RequestFlowTest, TextHeldForAStopStringIsSentAtTheEnd) {
  const RequestId id = Begin("", {"END"});
  Hear(id, 0, "aEN");
  Hear(id, 3, "$", stop_);
  EXPECT_THAT(Texts(id), ElementsAre("a", "EN"));
}

TEST_F(RequestFlowTest, StoppedReplySucceedsWithoutTheRecordIfTheNodeIsSlow) {
  const RequestId id = Begin("", {"a"});
  Hear(id, 0, "a");
  Pass(RequestFlow::kRecordWait / 2);
  EXPECT_FALSE(EndOf(id));
  Pass(RequestFlow::kRecordWait / 2);
  EXPECT_FALSE(Last(id).metrics().has_decode());
  EXPECT_THAT(Only<act::CancelJob>(log_), SizeIs(1));
}

TEST_F(RequestFlowTest, LogprobsCarryTheTokensBytes) {
  Hear(Begin("sampling { logprobs: 1 }"), 0, "",
       "tokens { position: 2 id: 240 logprob: -2 top_ids: 97 top_logprobs: -1 }");
  EXPECT_THAT(Only<act::Respond>(log_).at(0).response.logprobs(),
              ElementsAre(IsProto(R"(chosen { token_id: 240 logprob: -2 token: '\360' }
                                     top { token_id: 97 logprob: -1 token: 'a' })")));
}

TEST_F(RequestFlowTest, StopStringsCountOnlyPastMinTokens) {
  const RequestId id = Begin("min_tokens: 2", {"s"});
  Hear(id, 0, "ssasb", stop_);
  EXPECT_THAT(Texts(id), ElementsAre("ssa"));
}

TEST_F(RequestFlowTest, TheTextMayIncludeTheStopStringOrToken) {
  base_.include_stop = true;
  const RequestId by_string = Begin("", {"END"});
  Hear(by_string, 0, "aENDb", stop_);
  EXPECT_THAT(Texts(by_string), ElementsAre("aEND"));
  const RequestId by_token = Begin();
  Hear(by_token, 0, "a$", stop_);
  EXPECT_THAT(Texts(by_token), ElementsAre("a$"));
}

TEST_F(RequestFlowTest, SpecialTokensHaveTextOnlyIfAskedFor) {
  for (const bool skip : {true, false}) {
    base_.skip_special_tokens = skip;
    const RequestId id = Begin();
    Hear(id, 0, "", "tokens { position: 2 id: 256 }");
    EXPECT_THAT(Texts(id), ElementsAre(skip ? "" : "<|im_start|>"));
  }
}

TEST_F(RequestFlowTest, HangUpWhileTokenizingReachesNoNode) {
  const RequestId id = Arrive();
  Run(core_->OnHangUp(id));
  Prepare(id);
  EXPECT_THAT(attempts_, IsEmpty());
  EXPECT_THAT(EndOf(id), EndedWith(kCancelled, ""));
}

TEST_F(RequestFlowTest, EventsInAnyOrderAndRepeatedEndTheRequestAndEachAttemptOnce) {
  RequestId id = 0;
  const std::array<std::function<void()>, 5> events = {
      [&] { Hear(id, 0, "a", length_); },
      [&] { Run(core_->OnHangUp(id)); },
      [&] { Break(id, absl::UnavailableError("")); },
      [&] { Kill("d1"); },
      [&] { Hear(id, 0, "s"), Pass(RequestFlow::kRecordWait); },
  };
  std::array order = {0, 1, 2, 3, 4};
  do {
    Add("d1");
    Pass(Membership::kReopenDelay);
    log_.clear();
    id = Begin("", {"s"});
    for (const int event : order) {
      events[event]();
      events[event]();
    }
    ASSERT_TRUE(EndOf(id));
    ASSERT_THAT(Only<act::CancelJob>(log_), SizeIs(AttemptsAt(id).size()));
    ASSERT_EQ(metrics_.in_flight.Value() + metrics_.waiting.Value(), 0);
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace baton
