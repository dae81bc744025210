// More work than a cluster can take, and clients that do not keep up.
#include <future>

#include "absl/synchronization/notification.h"
#include "base/testing.h"
#include "tests/harness/http_client.h"
#include "tests/http_answer.h"
#include "tests/scenario.h"

namespace baton {
namespace {

constexpr char kWaiting[] = R"(baton_node_requests{state="waiting"})";

// Decode nodes with one seat each, which streams that would run for minutes have taken.
class FullNodes : public testing::Test {
 protected:
  void Start(int nodes, int queue) {
    ASSERT_OK_AND_ASSIGN(
        cluster_, Cluster::Start({.model = LongContextModel(folder_),
                                  .prefill_replicas = 0,
                                  .decode_replicas = nodes,
                                  .node_flags = {"--num-kv-blocks=4096", "--max-num-seqs=1",
                                                 absl::StrCat("--max-queued-requests=", queue)},
                                  .router = {.flags = {"--routing-policy=round-robin"}}}));
    seated_.emplace(cluster_->router(), std::vector(nodes, MixedRequest(0, 10, 60000)));
    seated_->WaitForTokens();
  }

  TempFolder folder_;
  std::unique_ptr<Cluster> cluster_;
  std::optional<OpenStreams> seated_;
};

TEST_F(FullNodes, EveryQueueFillsAndOnlyThenClientsAreToldToComeBack) {
  ASSERT_NO_FATAL_FAILURE(Start(/*nodes=*/2, /*queue=*/2));
  const TestServer& router = cluster_->router();
  const v1::GenerateRequest request = MixedRequest(1, 10, 5);
  OpenStreams queued(router, std::vector(4, request));
  EXPECT_TRUE(cluster_->decode(0).Reaches(kWaiting, 2));
  EXPECT_TRUE(cluster_->decode(1).Reaches(kWaiting, 2));

  EXPECT_EQ(Generate(router, request).status.code(), absl::StatusCode::kResourceExhausted);
  const auto post = [&](const v1::GenerateRequest& body) {
    return HttpPost(router.url() + "/v1/completions", CompletionBody(body)).value_or(HttpReply());
  };
  const HttpReply refusal = post(request);
  EXPECT_EQ(refusal.status, 429);
  EXPECT_TRUE(refusal.headers.contains("retry-after"));
  // Coming back would not help this one.
  EXPECT_EQ(post(MixedRequest(1, 10, 1 << 16)).status, 400);
  for (const TestServer* server : {&cluster_->router(), &cluster_->decode(0)}) {
    EXPECT_EQ(server->Probe("/health"), 200) << server->name();
    EXPECT_EQ(server->Probe("/ready"), 200) << server->name();
  }

  seated_.reset();
  ExpectSameBits(queued.Finish(), std::vector(4, Reference(Tiny(), {request}).value()[0]));
  EXPECT_OK(cluster_->WaitUntilClean());
}

TEST_F(FullNodes, ALowerPriorityGoesFirstAndMayTakeASeat) {
  ASSERT_NO_FATAL_FAILURE(Start(/*nodes=*/1, /*queue=*/8));
  std::vector<std::future<Answer>> pending;
  for (const int priority : {3, 2, 1}) {
    v1::GenerateRequest request = MixedRequest(1, 10, 5);
    request.set_priority(priority);
    pending.push_back(
        std::async([this, request] { return Generate(cluster_->router(), request); }));
    EXPECT_TRUE(cluster_->decode().Reaches(kWaiting, pending.size()));
  }
  v1::GenerateRequest urgent = MixedRequest(1, 10, 5);
  urgent.set_priority(-1);
  EXPECT_OK(Generate(cluster_->router(), urgent).status);
  EXPECT_TRUE(cluster_->decode().Reaches(kWaiting, 3));
  seated_.reset();
  const auto finish = [&](int i) { return pending[i].get().last.metrics().decode().finish_time(); };
  const std::vector<double> times = {0, finish(2), finish(1), finish(0)};
  EXPECT_EQ(std::ranges::adjacent_find(times, std::greater_equal()), times.end());
}

TEST(SlowClients, OneThatPausesLosesNothingAndOneThatNeverReadsIsCancelled) {
  const std::vector<Answer>& reference = OpenStreams::LongReference();
  const TempFolder folder;
  // Every chunk holds the name, so that 1,000 nearly fill the router's 4 MiB.
  ASSERT_OK_AND_ASSIGN(
      const auto cluster,
      Cluster::Start({.model = LongContextModel(folder),
                      .node_flags = {"--num-kv-blocks=4096"},
                      .router = {.flags = {"--served-model-name=" + std::string(3000, 'm')}}}));
  const TestServer& router = cluster->router();
  absl::Notification resume;
  const auto stall = [&](const v1::GenerateRequest& request) {
    return GenerateOverHttp(router, request, [&] { resume.WaitForNotification(); });
  };
  auto pausing = std::async(stall, OpenStreams::LongRequests()[1]);
  auto deaf = std::async(stall, MixedRequest(1, 10, 60000));

  ExpectSameBits(GenerateTogether(router, OpenStreams::LongRequests()), reference);
  EXPECT_TRUE(router.Reaches(R"(baton_requests_total{outcome="cancelled"})", 1));
  EXPECT_OK(cluster->WaitUntilClean());
  resume.Notify();
  ExpectSameText(pausing.get(), reference[1]);
  EXPECT_FALSE(deaf.get().status.ok());
}

}  // namespace
}  // namespace baton
