// Requests with several choices, and choices that begin with an echo.
#include <cmath>

#include "router/core_testing.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::SizeIs;
using enum absl::StatusCode;

class ChoicesTest : public CoreTest {
 protected:
  ChoicesTest() {
    for (const char* node : {"d1", "d2"}) Add(node);
    Start();
  }

  // A copy, because the list grows.
  Attempt At(int index) const { return attempts_.at(index); }

  // Each choice's responses joined.
  std::map<int, v1::GenerateResponse> Joined() const {
    std::map<int, v1::GenerateResponse> choices;
    for (act::Respond& respond : Only<act::Respond>(log_)) {
      v1::GenerateResponse& whole = choices[respond.response.index()];
      respond.response.set_text(whole.text() + respond.response.text());
      whole.MergeFrom(respond.response);
    }
    return choices;
  }

  static std::string Cached(int tokens) {
    return absl::StrCat(
        "finish { reason: FINISH_REASON_STOP metrics { decode { cached_tokens: ", tokens, " } } }");
  }
};

TEST_F(ChoicesTest, OthersStartOnceTheFirstHasComputedThePromptWhichCountsOnce) {
  base_.n = 2;
  base_.prompts = {{.tokens = {3, 4, 5}}};
  const RequestId id = Begin();
  ASSERT_THAT(attempts_, SizeIs(2));
  Hear(At(1), 0, "c");
  Hear(At(1), 1, "c");
  ASSERT_THAT(attempts_, SizeIs(3));
  EXPECT_THAT(At(2).start.job(), IsProto(R"(id: 'job1_3' prompt: [3, 4, 5] max_tokens: 7
      sampling { seed: 5 choice: 1 } stop_token_ids: 36)"));
  Hear(At(0), 0, "a$", Cached(1));
  Hear(At(3), 0, "b$", Cached(2));
  Hear(At(2), 0, "d$", Cached(2));
  EXPECT_FALSE(EndOf(id));
  EXPECT_FALSE(Joined()[3].has_usage());
  Hear(At(1), 2, "$", Cached(0));
  EXPECT_THAT(Last(id).usage(), IsProto("prompt_tokens: 5 completion_tokens: 9 cached_tokens: 1"));
  std::vector<std::string> texts;
  for (const auto& [index, whole] : Joined()) texts.push_back(whole.text());
  EXPECT_THAT(texts, ElementsAre("a", "b", "cc", "d"));
  EXPECT_EQ(metrics_.finished.Value(), 1);
}

TEST_F(ChoicesTest, EachResumesOnItsOwnAndHasItsOwnStopStringAndRecord) {
  base_.n = 2;
  const RequestId id = Begin("", {"END"});
  Hear(At(0), 0, "aE");
  Hear(At(1), 0, "bEN");
  Run(core_->OnJobEnd(At(1).stream, absl::UnavailableError("lost"), now_));
  ASSERT_THAT(attempts_, SizeIs(3));
  EXPECT_THAT(At(2).start.job().output(), ElementsAre('b', 'E', 'N'));
  EXPECT_EQ(At(2).start.job().sampling().choice(), 1);
  Hear(At(0), 2, "D$", stop_);
  Hear(At(2), 3, "Dx", length_);
  EXPECT_EQ(EndOf(id), absl::OkStatus());
  EXPECT_EQ(Joined()[0].text(), "aED");
  EXPECT_EQ(Joined()[0].metrics().migrations(), 0);
  EXPECT_EQ(Joined()[1].text(), "b");
  EXPECT_EQ(Joined()[1].metrics().migrations(), 1);
}

TEST_F(ChoicesTest, AllComeFromOneModel) {
  Add("d3", kOtherWeights);
  Kill("d2");
  Pass(5s);
  ASSERT_EQ(Info("d3").state(), v1::NODE_STATE_UP);
  base_.n = 4;
  base_.prompts.assign(3, {.tokens = {1}});
  const RequestId id = Begin();
  for (int i = 0; i < 4; ++i) Hear(At(i), 0, "a");
  ASSERT_THAT(attempts_, SizeIs(16));
  EXPECT_THAT(attempts_, testing::Each(testing::Field(&Attempt::node, At(0).node)));
  Kill(At(0).node);
  Pass(options_.failover_timeout);
  EXPECT_THAT(attempts_, SizeIs(16));
  EXPECT_THAT(EndOf(id), EndedWith(kUnavailable, "same model"));
}

TEST_F(ChoicesTest, AHangUpOrOneLostChoiceEndsThemAll) {
  options_.max_failovers = 0;
  Start();
  base_.n = 8;
  for (const bool hang_up : {true, false}) {
    log_.clear();
    const RequestId id = Begin();
    Hear(id, 0, "a");
    hang_up ? Run(core_->OnHangUp(id)) : Kill(Latest(id).node);
    EXPECT_THAT(EndOf(id), EndedWith(hang_up ? kCancelled : kUnavailable, ""));
    EXPECT_THAT(Only<act::CancelJob>(log_), SizeIs(8));
    EXPECT_EQ(metrics_.in_flight.Value() + metrics_.waiting.Value(), 0);
  }
}

TEST_F(ChoicesTest, ALargeBatchOpensOnlySomeAtOnce) {
  base_.prompts.assign(999, {.tokens = {1}});
  const RequestId id = Begin();
  for (int done = 0; done < 1000; ++done) {
    ASSERT_THAT(attempts_, SizeIs(std::min(1000, done + RequestFlow::kMaxOpenChoices)));
    Hear(At(done), 0, "$", stop_);
  }
  EXPECT_EQ(Last(id).usage().completion_tokens(), 1000);
}

TEST_F(ChoicesTest, ChoicesKeepToTheRoutersQueueAndWaitTheirTurnAtFullNodes) {
  options_.max_queued_requests = 2;
  options_.failover_timeout = 1s;
  Start();
  base_.n = 6;
  const RequestId id = Begin();
  for (const char* node : {"d1", "d2"}) Report(node, full_);
  Hear(At(0), 0, "a");
  Pass(3s);
  EXPECT_EQ(core_->Status().waiting_requests(), 2);
  EXPECT_THAT(EndOf(Arrive()), EndedWith(kResourceExhausted, "the router's queue"));
  Hear(At(0), 1, "$", stop_);
  Pass(500ms);
  Report("d1", roomy_);
  Pass(RouterCore::kTickPeriod);
  for (int i = 1; i < 6; ++i) Hear(At(i), 0, "$", stop_);
  EXPECT_EQ(Last(id).usage().completion_tokens(), 7);
}

TEST_F(ChoicesTest, ABatchThatNoNodeTakesIsRefusedAtOnce) {
  base_.prompts = {{.tokens = {1}}};
  const RequestId id = Begin();
  for (size_t i = 0; i < attempts_.size() && i < 9; ++i) {
    Run(core_->OnJobEnd(At(i).stream, absl::ResourceExhaustedError("full"), now_));
  }
  EXPECT_THAT(EndOf(id), EndedWith(kResourceExhausted, "every decode node"));
}

TEST_F(ChoicesTest, AnEchoHasEachLogprobOnceThoughItsNodeIsLost) {
  base_.echo = true;
  const RequestId id = Begin("prompt: [97, 98] prompt_logprobs: 0 sampling { logprobs: 0 }");
  const std::string first = "prompt_tokens { position: 1 id: 2 logprob: -1 }";
  Hear(id, 0, "", first);
  Kill(Latest(id).node);
  EXPECT_EQ(Latest(id).start.job().scored_tokens(), 1);
  Hear(id, 0, "c",
       first +
           "prompt_tokens { position: 2 id: 97 logprob: -2 }"
           "prompt_tokens { position: 3 id: 98 logprob: -3 }" +
           stop_);
  const v1::Echo echo = Joined()[0].echo();
  EXPECT_EQ(echo.text(), "\1\2ab");
  EXPECT_THAT(echo.token_ids(), ElementsAre(1, 2, 97, 98));
  ASSERT_THAT(echo.logprobs(), SizeIs(4));
  EXPECT_TRUE(std::isnan(echo.logprobs(0).chosen().logprob()));
  EXPECT_THAT(echo.logprobs(3), IsProto("chosen { token_id: 98 logprob: -3 token: 'b' }"));
}

TEST_F(ChoicesTest, ANodeThatLeavesOutAPromptsLogprobsHasFailed) {
  base_.echo = true;
  const RequestId id = Begin("prompt_logprobs: 0");
  Hear(id, 0, "a");
  EXPECT_THAT(AttemptsAt(id), SizeIs(2));
  EXPECT_TRUE(Joined().empty());
}

TEST_F(ChoicesTest, AnEchoAloneDropsTheNodesToken) {
  base_.echo = base_.prompt_only = true;
  const RequestId id = Begin("max_tokens: 1");
  Hear(id, 0, "$", stop_);
  EXPECT_THAT(Last(id).echo(), IsProto("text: '\\1\\2' token_ids: [1, 2]"));
  EXPECT_THAT(Last(id).token_ids(), SizeIs(0));
  EXPECT_THAT(Last(id).usage(), IsProto("prompt_tokens: 2"));
  EXPECT_EQ(Last(id).finish_reason(), v1::FINISH_REASON_LENGTH);
}

}  // namespace
}  // namespace baton
