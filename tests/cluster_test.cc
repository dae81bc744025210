// What users and operators see of a running cluster: records, series, hang-ups and lost nodes.
#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

#include "base/testing.h"
#include "tests/fixtures/real_model.h"
#include "tests/harness/http_client.h"
#include "tests/scenario.h"

namespace baton {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

TEST(ClusterTest, TheRealModelAnswersThroughServeOverGrpcAndHttp) {
  const absl::StatusOr<std::string> folder = RealModelFolder();
  if (!folder.ok()) GTEST_SKIP() << folder.status();
  ASSERT_OK_AND_ASSIGN(const auto cluster,
                       Cluster::Start({.model = *folder, .through_serve = true}));
  v1::GenerateRequest request;
  v1::ChatMessage& message = *request.mutable_chat()->add_messages();
  message.set_role("user");
  message.set_content("What is the capital of France?");
  request.mutable_sampling()->set_temperature(0);
  request.set_return_metrics(true);
  const Answer answer = Generate(cluster->router(), request);
  EXPECT_THAT(answer.text, HasSubstr("Paris"));
  EXPECT_EQ(answer.last.finish_reason(), v1::FINISH_REASON_STOP);
  EXPECT_TRUE(answer.last.metrics().has_transfer());

  ASSERT_OK_AND_ASSIGN(const HttpReply reply,
                       HttpPost(cluster->router().url() + "/v1/chat/completions", R"({
      "messages": [{"role": "user", "content": "What is the capital of France?"}],
      "temperature": 0})"));
  EXPECT_THAT(reply.body, HasSubstr('"' + answer.text + '"'));
}

TEST(ClusterTest, TheRecordAndTheSeriesTellOneStory) {
  ClusterOptions options = Tiny();
  options.prefill.flags = {"--node-name=first"};
  options.decode.flags = {"--node-name=second", "--num-kv-blocks=50"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  const v1::RequestMetrics m = Generate(cluster->router(), MixedRequest(1, 100, 20)).last.metrics();
  EXPECT_EQ(m.prefill().node(), "first");
  EXPECT_EQ(m.decode().node(), "second");
  EXPECT_EQ(m.seed(), 1);
  const std::vector<double> times = {m.router().arrival_time(),      m.decode().receive_time(),
                                     m.prefill().receive_time(),     m.prefill().start_time(),
                                     m.prefill().first_token_time(), m.decode().start_time(),
                                     m.decode().finish_time(),       m.router().finish_time()};
  EXPECT_GT(times[0], 1e9);
  EXPECT_TRUE(std::ranges::is_sorted(times)) << m.DebugString();
  for (const double seconds :
       {m.router().tokenize_seconds(), m.router().longest_gap_seconds(),
        m.prefill().queue_seconds(), m.prefill().compute_seconds(), m.transfer().seconds(),
        m.decode().queue_seconds(), m.decode().kv_wait_seconds(), m.decode().decode_seconds()}) {
    EXPECT_THAT(seconds, AllOf(Ge(0), Le(m.router().total_seconds()))) << m.DebugString();
  }

  ASSERT_OK(cluster->WaitUntilClean());
  const std::string bytes =
      "baton_kv_transfer_bytes_total{transport=\"" + ExpectedTransport() + "\"}";
  const TestServer& prefill = cluster->prefill();
  const TestServer& decode = cluster->decode();
  EXPECT_GT(m.transfer().bytes(), 0);
  EXPECT_TRUE(prefill.Reaches(bytes, m.transfer().bytes()));
  EXPECT_TRUE(decode.Reaches(bytes, m.transfer().bytes()));
  EXPECT_EQ(*prefill.Metric("baton_computed_tokens_total"), 100);
  EXPECT_EQ(*prefill.Metric("baton_sampled_tokens_total"), 1);
  EXPECT_EQ(*decode.Metric("baton_computed_tokens_total"), 19);
  EXPECT_EQ(*decode.Metric("baton_kv_blocks"), 50);
  EXPECT_EQ(*decode.Metric("baton_kv_blocks{state=\"cached\"}"), 7);
  // The page prints 16 digits.
  EXPECT_NEAR(*decode.Metric("baton_decoder_start_timestamp_seconds"), m.decode().start_time(),
              1e-5);
  EXPECT_EQ(*decode.Metric("baton_decoder_start_delay_seconds_count"), 1);
}

TEST(ClusterTest, AHangUpFreesEverythingInEveryPhase) {
  ClusterOptions options = Tiny();
  options.decode.flags = {"--max-num-seqs=1"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  TestServer& decode = cluster->decode();
  // With the prefill node stopped, one request stays in its handoff and the next in the queue.
  cluster->prefill().process().Signal(SIGSTOP);
  for (const char* stream : {"true", "false"}) {
    const std::string body = absl::StrCat(R"({"prompt": "a", "stream": )", stream, "}");
    const auto client = [&](const std::stop_token& stop) {
      EXPECT_FALSE(HttpPost(cluster->router().url() + "/v1/completions", body, stop).ok());
    };
    std::jthread first(client);
    std::jthread second(client);
    EXPECT_TRUE(decode.Reaches("baton_node_requests{state=\"transferring\"}", 1));
    EXPECT_TRUE(decode.Reaches("baton_node_requests{state=\"waiting\"}", 1));
    first.request_stop();
    second.request_stop();
    EXPECT_TRUE(decode.Reaches("baton_node_requests", 0));
  }
  EXPECT_EQ(*decode.Metric("baton_computed_tokens_total"), 0);
  cluster->prefill().process().Signal(SIGCONT);
  ASSERT_OK(cluster->WaitUntilClean());

  const Answer answer = Generate(cluster->router(), MixedRequest(0, 10, 2000),
                                 [](const v1::GenerateResponse&) { return false; });
  EXPECT_EQ(answer.status.code(), absl::StatusCode::kCancelled);
  ASSERT_OK(cluster->WaitUntilClean());
  EXPECT_LT(*decode.Metric("baton_sampled_tokens_total"), 1999);
}

TEST(ClusterTest, DecodeComputesThePromptWhenThePrefillNodeDiesOrFreezes) {
  const std::vector requests = {MixedRequest(1, 300, 20), MixedRequest(2, 200, 20)};
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(Tiny(), requests));
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(Tiny()));
  for (const bool dies : {true, false}) {
    cluster->prefill().process().Signal(SIGSTOP);
    auto pending = std::async([&] { return Generate(cluster->router(), requests[dies]); });
    ASSERT_TRUE(cluster->decode().Reaches("baton_node_requests{state=\"transferring\"}", 1));
    if (dies) cluster->prefill().Kill();
    const Answer answer = pending.get();
    ExpectSameBits(answer, reference[dies]);
    EXPECT_NE(answer.last.metrics().decode().fallback_reason(), "");
    EXPECT_FALSE(answer.last.metrics().has_prefill());

    ASSERT_OK(cluster->Restart(cluster->prefill()));
    ExpectHandoffsResume(cluster->router(), requests[dies], reference[dies]);
    EXPECT_OK(cluster->WaitUntilClean());
  }
}

TEST(ClusterTest, SurvivorsOfACrowdInATinyPoolEqualRef) {
  std::vector<v1::GenerateRequest> requests;
  requests.reserve(64);
  for (int i = 0; i < 64; ++i) {
    requests.push_back(MixedRequest(i % 48, 5 + i * 37 % 90, 30));
    requests.back().set_request_id("the same for all");
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(Tiny(), requests));
  ClusterOptions options = Tiny();
  options.node_flags = {"--num-kv-blocks=40", "--max-num-batched-tokens=50"};
  options.prefill_replicas = options.decode_replicas = 2;
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  const TestServer& router = cluster->router();
  std::vector<std::jthread> clients;
  clients.reserve(64);
  for (int client = 0; client < 64; ++client) {
    clients.emplace_back([&, client] {
      for (int round = 0; round < 16; ++round) {
        const int i = (client + round * 5) % 64;
        const bool stays = (client + round) % 5 != 0;
        const Answer answer = Generate(router, requests[i], [&](const auto&) { return stays; });
        if (stays) ExpectSameBits(answer, reference[i]);
      }
    });
  }
  clients.clear();
  EXPECT_OK(cluster->WaitUntilClean());
}

TEST(ClusterTest, AnotherSeedOrNoSeedGivesOtherTokens) {
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(Tiny()));
  v1::GenerateRequest request = MixedRequest(1, 10, 50);
  const Answer seeded = Generate(cluster->router(), request);
  request.mutable_sampling()->clear_seed();
  const Answer drawn = Generate(cluster->router(), request);
  EXPECT_NE(drawn.tokens, seeded.tokens);
  EXPECT_NE(Generate(cluster->router(), request).tokens, drawn.tokens);
  request.mutable_sampling()->set_seed(drawn.last.metrics().seed());
  ExpectSameBits(Generate(cluster->router(), request), drawn);
}

}  // namespace
}  // namespace baton
