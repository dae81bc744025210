// SIGTERM cuts off no stream, and never ends one in silence.
#include <csignal>

#include "base/testing.h"
#include "tests/scenario.h"

namespace baton {
namespace {

// SIGTERM. Returns when the server is unready, or gone.
void BeginDrain(TestServer& server) {
  server.process().Signal(SIGTERM);
  EXPECT_TRUE(Eventually([&] { return server.Probe("/ready") != 200; }));
}

void ExpectExitsWithZero(TestServer& server) {
  EXPECT_EQ(server.process().Wait().value_or(-1), 0);
  EXPECT_THAT(server.process().Output(), testing::Not(testing::HasSubstr("without cleaning up")));
}

class DrainOfEachRole : public testing::TestWithParam<std::string> {};

TEST_P(DrainOfEachRole, FinishesEightStreamsAndATransfer) {
  const std::vector<Answer>& reference = OpenStreams::LongReference();
  const std::vector prompt = {MixedRequest(9, 1500, 10)};
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> prompt_reference, Reference(Tiny(), prompt));
  ClusterOptions options = Tiny();
  options.prefill.flags = {"--max-num-batched-tokens=2", "--max-num-seqs=2"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  TestServer& server = GetParam() == "router"    ? cluster->router()
                       : GetParam() == "prefill" ? cluster->prefill()
                                                 : cluster->decode();
  OpenStreams streams(cluster->router(), OpenStreams::LongRequests());
  streams.WaitForTokens();
  const auto computed = [&] { return *cluster->prefill().Metric("baton_computed_tokens_total"); };
  const double before = computed();
  OpenStreams transfer(cluster->router(), prompt);
  ASSERT_TRUE(Eventually([&] { return computed() > before + 16; }));

  BeginDrain(server);
  const std::vector<Answer> transferred = transfer.Finish();
  ExpectSameBits(transferred, prompt_reference);
  EXPECT_EQ(transferred[0].last.metrics().decode().fallback_reason(), "");
  ExpectSameBits(streams.Finish(), reference);
  ExpectExitsWithZero(server);
  EXPECT_OK(cluster->WaitUntilClean());
}

INSTANTIATE_TEST_SUITE_P(, DrainOfEachRole, testing::Values("router", "prefill", "decode"),
                         [](const auto& test) { return test.param; });

TEST(Drain, PastItsTimeoutADecodeNodeHandsItsStreamsOnAndThatIsNoFailure) {
  const std::vector<Answer>& reference = OpenStreams::LongReference();
  ClusterOptions options = Tiny();
  options.decode_replicas = 2;
  options.decode.flags = {"--drain-timeout=0"};
  options.router.flags = {"--max-failovers=0", "--routing-policy=round-robin"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  OpenStreams streams(cluster->router(), OpenStreams::LongRequests());
  streams.WaitForTokens();
  BeginDrain(cluster->decode(0));
  ExpectExitsWithZero(cluster->decode(0));
  const std::vector<Answer> answers = streams.Finish();
  ExpectSameBits(answers, reference);
  EXPECT_GT(Migrations(answers), 0);
  EXPECT_OK(cluster->WaitUntilClean());
}

// With a stream that would run for minutes.
class DrainOfARouter : public testing::Test {
 protected:
  void Start(std::vector<std::string> flags) {
    ASSERT_OK_AND_ASSIGN(cluster_, Cluster::Start({.model = LongContextModel(folder_),
                                                   .prefill_replicas = 0,
                                                   .node_flags = {"--num-kv-blocks=4096"},
                                                   .router = {.flags = std::move(flags)}}));
    stream_.emplace(cluster_->router(), std::vector{MixedRequest(0, 10, 60000)});
    stream_->WaitForTokens();
    BeginDrain(cluster_->router());
  }

  void ExpectTheStreamFailsAndTheRouterExits(const char* reason) {
    EXPECT_THAT(stream_->Finish()[0].status, IsError(absl::StatusCode::kUnavailable, reason));
    ExpectExitsWithZero(cluster_->router());
    EXPECT_OK(cluster_->WaitUntilClean());
  }

  TempFolder folder_;
  std::unique_ptr<Cluster> cluster_;
  std::optional<OpenStreams> stream_;
};

TEST_F(DrainOfARouter, PastItsTimeoutEndsTheStreamWithAnError) {
  ASSERT_NO_FATAL_FAILURE(Start({"--drain-timeout=0.3"}));
  ExpectTheStreamFailsAndTheRouterExits("router");
}

TEST_F(DrainOfARouter, StillAcceptsWhileUnreadyAndStopsAtOnceOnASecondSignal) {
  ASSERT_NO_FATAL_FAILURE(Start({"--drain-delay=250"}));
  TestServer& router = cluster_->router();
  EXPECT_EQ(router.Probe("/ready"), 503);
  EXPECT_EQ(router.Probe("/health"), 200);
  EXPECT_OK(Generate(router, MixedRequest(1, 10, 5)).status);
  // One that follows the first too closely is taken for its echo.
  EXPECT_TRUE(Eventually([&] {
    router.process().Signal(SIGINT);
    return !router.running();
  }));
  ExpectTheStreamFailsAndTheRouterExits("");
}

}  // namespace
}  // namespace baton
