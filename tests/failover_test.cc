// A node that is killed or frozen costs a client time and nothing else.
#include <csignal>

#include "base/testing.h"
#include "tests/harness/http_client.h"
#include "tests/http_answer.h"
#include "tests/scenario.h"

namespace baton {
namespace {

constexpr char kTransferring[] = R"(baton_node_requests{state="transferring"})";

// The decode node, of two, that has more requests.
TestServer& BusierDecode(Cluster& cluster) {
  const auto load = [&](int i) { return *cluster.decode(i).Metric("baton_node_requests"); };
  return cluster.decode(load(0) >= load(1) ? 0 : 1);
}

TEST(Failover, StreamsOfAKilledOrFrozenDecodeNodeGoOnElsewhere) {
  const std::vector<Answer>& reference = OpenStreams::LongReference();
  ClusterOptions options = Tiny();
  options.decode_replicas = 2;
  for (const int signal : {SIGKILL, SIGSTOP}) {
    SCOPED_TRACE(testing::Message() << "signal " << signal);
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
    OpenStreams streams(cluster->router(), OpenStreams::LongRequests());
    streams.WaitForTokens();
    Process& victim = BusierDecode(*cluster).process();
    victim.Signal(signal);
    const std::vector<Answer> answers = streams.Finish();
    ExpectSameBits(answers, reference);
    EXPECT_GT(Migrations(answers), 0);

    // A thawed node drops what it held, and is used again.
    victim.Signal(SIGCONT);
    EXPECT_OK(cluster->WaitUntilUp());
    EXPECT_OK(cluster->WaitUntilClean());
  }
}

TEST(Failover, StreamsWaitForTheOnlyDecodeNodeToComeBack) {
  const std::vector<Answer>& reference = OpenStreams::LongReference();
  ClusterOptions options = Tiny();
  options.router.flags = {"--failover-timeout=120"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  OpenStreams streams(cluster->router(), OpenStreams::LongRequests());
  streams.WaitForTokens();
  ASSERT_OK(cluster->Restart(cluster->decode()));
  const std::vector<Answer> answers = streams.Finish();
  ExpectSameBits(answers, reference);
  EXPECT_GT(Migrations(answers), 0);
  EXPECT_OK(cluster->WaitUntilClean());
}

TEST(Failover, AStreamThatCannotBeSavedEndsWithAnError) {
  for (const char* limit : {"--failover-timeout=0.2", "--max-failovers=0"}) {
    SCOPED_TRACE(limit);
    ClusterOptions options = Tiny();
    options.router.flags = {"--failover-timeout=1000", limit};
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
    OpenStreams streams(cluster->router(), {MixedRequest(0, 10, 2000)});
    streams.WaitForTokens();
    const Answer over_http = GenerateOverHttp(cluster->router(), MixedRequest(1, 10, 2000),
                                              [&] { cluster->decode().Kill(); });
    EXPECT_THAT(over_http.status.message(), testing::StartsWith(R"({"error")"));
    EXPECT_EQ(streams.Finish()[0].status.code(), absl::StatusCode::kUnavailable);
    EXPECT_OK(cluster->WaitUntilClean());
  }
}

TEST(Failover, APrefillNodeFreesTheBlocksOfADecodeNodeThatDiesInTheHandoff) {
  const std::vector requests = {MixedRequest(1, 1500, 10)};
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(Tiny(), requests));
  ClusterOptions options = Tiny();
  options.decode_replicas = 2;
  // One token a step, so that the transfer is long under way.
  options.prefill.flags = {"--max-num-batched-tokens=1", "--max-num-seqs=1"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  OpenStreams streams(cluster->router(), requests);
  ASSERT_TRUE(Eventually(
      [&] { return cluster->prefill().Metric("baton_computed_tokens_total").value_or(0) > 0; }));
  BusierDecode(*cluster).Kill();
  ExpectSameBits(streams.Finish(), reference);
  EXPECT_OK(cluster->WaitUntilClean());
}

TEST(Failover, ARoutersCrashEndsItsStreamsWithAnErrorAndSparesTheOthers) {
  const std::vector<Answer>& reference = OpenStreams::LongReference();
  ClusterOptions options = Tiny();
  options.router_replicas = 2;
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  OpenStreams spared(cluster->router(1), OpenStreams::LongRequests());
  spared.WaitForTokens();
  const Answer lost = GenerateOverHttp(cluster->router(0), MixedRequest(1, 10, 2000),
                                       [&] { cluster->router(0).Kill(); });
  EXPECT_EQ(lost.status.code(), absl::StatusCode::kUnavailable);
  ExpectSameBits(spared.Finish(), reference);
  EXPECT_OK(cluster->WaitUntilClean());
}

TEST(Failover, ACancelAndThenTheDeathOfAFrozenPrefillNodeLeaveNothingHeld) {
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(Tiny()));
  const Answer before = Generate(cluster->router(), MixedRequest(1, 100, 10));
  cluster->prefill().process().Signal(SIGSTOP);
  {
    const std::jthread client([&](const std::stop_token& stop) {
      HttpPost(cluster->router().url() + "/v1/completions",
               CompletionBody(MixedRequest(2, 500, 10)), stop)
          .IgnoreError();
    });
    ASSERT_TRUE(cluster->decode().Reaches(kTransferring, 1));
  }
  cluster->prefill().Kill();
  EXPECT_OK(cluster->WaitUntilClean());
  ExpectSameBits(Generate(cluster->router(), MixedRequest(1, 100, 10)), before);
}

}  // namespace
}  // namespace baton
