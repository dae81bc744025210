// Processes come and go in any order, and only like nodes work together.
#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "absl/strings/str_replace.h"
#include "base/testing.h"
#include "tests/scenario.h"

namespace baton {
namespace {

class Discovery : public testing::Test {
 protected:
  static void SetUpTestSuite() { ASSERT_OK_AND_ASSIGN(reference, Reference(Tiny(), {Request()})); }
  static v1::GenerateRequest Request() { return MixedRequest(1, 100, 30); }

  static void ExpectService(Cluster& cluster) {
    ASSERT_OK(cluster.WaitUntilUp());
    ExpectHandoffsResume(cluster.router(), Request(), reference[0]);
    EXPECT_OK(cluster.WaitUntilClean());
  }

  static inline std::vector<Answer> reference;
};

TEST_F(Discovery, TheThreeRolesStartInAllSixOrders) {
  std::array order = {0, 1, 2};
  do {
    SCOPED_TRACE(testing::PrintToString(order));
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Plan(Tiny()));
    const std::array servers = {&cluster->router(), &cluster->prefill(), &cluster->decode()};
    for (const int i : order) {
      ASSERT_OK(servers[i]->Start());
      ASSERT_TRUE(Eventually([&] { return servers[i]->Probe("/health") == 200; }));
      ASSERT_OK(cluster->WaitUntilUp());
    }
    ExpectService(*cluster);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Discovery, ServiceReturnsAfterAllDecodeAndThenAllPrefillNodesRestartBehindADnsName) {
  ClusterOptions options = Tiny();
  options.prefill_replicas = options.decode_replicas = 2;
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Plan(options));
  for (std::string& word : cluster->router().command().arguments) {
    absl::StrReplaceAll({{"=127.0.0.1:", "=localhost:"}}, &word);
  }
  ASSERT_OK(cluster->router().Start());
  const std::array decode = {&cluster->decode(0), &cluster->decode(1)};
  const std::array prefill = {&cluster->prefill(0), &cluster->prefill(1)};
  for (TestServer* node : prefill) ASSERT_OK(node->Start());
  for (TestServer* node : decode) ASSERT_OK(node->Start());
  ExpectService(*cluster);
  for (const auto& nodes : {decode, prefill}) {
    for (TestServer* node : nodes) node->Kill();
    ASSERT_OK(cluster->WaitUntilUp());
    for (TestServer* node : nodes) ASSERT_OK(node->Start());
    ExpectService(*cluster);
  }
}

TEST_F(Discovery, UnlikeNodesAreNotPairedAndTheLogNamesTheField) {
  const TempFolder folder;
  const std::string other_rope = EditedModel(folder, "rope_theta", 10000);
  const std::map<std::string, std::string> changes = {{"partition_size", "--max-partition-size=64"},
                                                      {"block_size", "--block-size=32"},
                                                      {"weights", "--load-format=dummy"},
                                                      {"config", ""}};
  for (const auto& [field, flag] : changes) {
    SCOPED_TRACE(field);
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Plan(Tiny()));
    std::vector<std::string>& words = cluster->prefill().command().arguments;
    if (flag.empty()) std::ranges::replace(words, Tiny().model, other_rope);
    if (!flag.empty()) words.push_back(flag);
    for (TestServer* server : {&cluster->prefill(), &cluster->decode(), &cluster->router()}) {
      ASSERT_OK(server->Start());
      ASSERT_OK(server->WaitUntilReady());
    }
    EXPECT_OK(cluster->router().process().WaitForOutput(field));
    const Answer answer = Generate(cluster->router(), Request());
    ExpectSameBits(answer, reference[0]);
    EXPECT_FALSE(answer.last.metrics().has_prefill());
  }
}

TEST_F(Discovery, ARollingUpdateToOtherWeightsMixesNoPairAndFailsNoRequest) {
  ClusterOptions options = Tiny();
  options.node_flags = {"--load-format=dummy"};
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> updated, Reference(options, {Request()}));
  ASSERT_NE(updated[0].last.system_fingerprint(), reference[0].last.system_fingerprint());
  options = Tiny();
  options.prefill_replicas = options.decode_replicas = 2;
  options.router.flags = {"--routing-policy=round-robin"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));

  std::array<std::atomic<int>, 2> handoffs = {0, 0};  // Of the old nodes, and of the new.
  const TestServer& router = cluster->router();
  const auto client = [&](const std::stop_token& stop) {
    while (!stop.stop_requested() && !HasFailure()) {
      const Answer answer = Generate(router, Request());
      const v1::RequestMetrics& record = answer.last.metrics();
      const bool is_new = record.decode().node().starts_with("new");
      const Answer& expected = is_new ? updated[0] : reference[0];
      ExpectSameBits(answer, expected);
      EXPECT_EQ(answer.last.system_fingerprint(), expected.last.system_fingerprint());
      if (!record.has_prefill()) continue;
      EXPECT_EQ(record.prefill().node().starts_with("new"), is_new);
      ++handoffs[is_new];
    }
  };
  const auto expect_handoffs = [&](bool is_new) {
    const int before = handoffs[is_new];
    EXPECT_TRUE(Eventually([&] { return handoffs[is_new] > before + 4 || HasFailure(); }));
  };
  const auto update = [&](TestServer& node) {
    node.process().Signal(SIGTERM);
    EXPECT_EQ(node.process().Wait().value_or(-1), 0);
    node.command().arguments.push_back("--load-format=dummy");
    node.command().arguments.push_back("--node-name=new-" + node.name());
    EXPECT_OK(cluster->Restart(node));
  };
  {
    const std::array clients = {std::jthread(client), std::jthread(client), std::jthread(client)};
    update(cluster->decode(0));
    expect_handoffs(/*is_new=*/false);
    update(cluster->prefill(0));
    expect_handoffs(/*is_new=*/false);
    expect_handoffs(/*is_new=*/true);
    update(cluster->decode(1));
    update(cluster->prefill(1));
    expect_handoffs(/*is_new=*/true);
  }
  EXPECT_OK(cluster->WaitUntilClean());
}

}  // namespace
}  // namespace baton
