// Routers and their nodes as real processes on free loopback ports.
//
//   ASSERT_OK_AND_ASSIGN(auto cluster, Cluster::Start({.model = FixturePath("llama")}));
//   ... Dial(cluster->router().grpc_address()) or HttpPost(cluster->router().url() + ...) ...
//   cluster->prefill().Kill();
//   ASSERT_OK(cluster->Restart(cluster->prefill()));
//   EXPECT_OK(cluster->WaitUntilClean());
//
// $BATON_TEST_DEVICE chooses where nodes run: "cpu", the default, with one thread each, or "cuda",
// where they share the first GPU and hand KV over through NCCL, or what
// $BATON_TEST_TRANSPORT names. A failed test prints every log. Declare the test with
// baton_process_test().
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/harness/process.h"
#include "tests/harness/server.h"

namespace baton {

// Whether $BATON_TEST_DEVICE is "cuda".
bool TestsUseGpu();
// The transport that the harness gives its nodes.
std::string ExpectedTransport();

struct RoleSetup {
  std::vector<std::string> flags;
  Environment environment;
};

// Later flags override earlier ones: the harness's own, then `node_flags`, then the role's.
struct ClusterOptions {
  std::string model;
  int prefill_replicas = 1;  // 0 is colocated.
  int decode_replicas = 1;
  int router_replicas = 1;
  std::vector<std::string> model_flags;  // For every process, such as --load-format=dummy.
  std::vector<std::string> node_flags;   // For prefill and decode.
  RoleSetup router;
  RoleSetup prefill;
  RoleSetup decode;
  // One `baton serve` starts the rest. It takes `router` as its own, and `prefill` and `decode`
  // must be empty.
  bool through_serve = false;
};

// Not thread-safe. The processes die with it, and with the thread that started them.
class Cluster {
 public:
  // Returns when every node is up.
  static absl::StatusOr<std::unique_ptr<Cluster>> Start(const ClusterOptions& options);

  // Chooses the ports and starts nothing, for a test that starts servers in its own order, or that
  // pairs nodes which the router should refuse.
  static absl::StatusOr<std::unique_ptr<Cluster>> Plan(const ClusterOptions& options);

  TestServer& router(int index = 0) { return Find(RouterName(index)); }
  TestServer& prefill(int index = 0) { return Find("prefill-" + std::to_string(index)); }
  TestServer& decode(int index = 0) { return Find("decode-" + std::to_string(index)); }
  // Only with `through_serve`.
  Process& serve();

  // Until every running node is ready, and each router counts just those as up, and is ready if one
  // of them decodes.
  absl::Status WaitUntilUp();

  // Kills `server` if it runs, starts it on the same ports, and then is WaitUntilUp().
  absl::Status Restart(TestServer& server);

  // Until no running process holds a block or a request. The error says which one still does.
  absl::Status WaitUntilClean(Duration limit = kPatience);

 private:
  Cluster() = default;

  static absl::StatusOr<std::unique_ptr<Cluster>> StartServe(const ClusterOptions& options);
  static std::string RouterName(int index);
  TestServer& Find(const std::string& name);
  std::vector<TestServer*> Running(bool routers);

  std::unique_ptr<Process> serve_;
  std::deque<TestServer> servers_;
};

}  // namespace baton
