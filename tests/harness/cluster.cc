#include "tests/harness/cluster.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "cli/placement.h"

namespace baton {
namespace {

using Words = std::vector<std::string>;

Command BatonCommand(std::initializer_list<Words> parts, Environment environment) {
  Command command{.program = BatonProgram(), .environment = std::move(environment)};
  for (const Words& part : parts) std::ranges::copy(part, std::back_inserter(command.arguments));
  return command;
}

Words DeviceFlags() {
  const std::string transport = "--kv-transport=" + ExpectedTransport();
  if (!TestsUseGpu()) return {"--device=cpu", "--threads=1", transport};
  // A small pool, so that several clusters fit on one GPU.
  return {"--device=cuda", transport, "--num-kv-blocks=1024"};
}

absl::Status CheckZero(const TestServer& server, const char* series) {
  ASSIGN_OR_RETURN(const double value, server.Metric(series));
  if (value == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(server.name(), ": ", series, " is ", value));
}

}  // namespace

bool TestsUseGpu() {
  const char* chosen = std::getenv("BATON_TEST_DEVICE");
  const std::string_view device = chosen != nullptr ? chosen : "cpu";
  CHECK(device == "cpu" || device == "cuda") << "BATON_TEST_DEVICE must be cpu or cuda";
  return device == "cuda";
}

std::string ExpectedTransport() {
  if (const char* chosen = std::getenv("BATON_TEST_TRANSPORT")) return chosen;
  return TestsUseGpu() ? "nccl" : "grpc";
}

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Plan(const ClusterOptions& options) {
  CHECK(!options.through_serve) << "`baton serve` starts its children itself";
  std::unique_ptr<Cluster> cluster(new Cluster);
  Words addresses;
  const auto add_nodes = [&](const std::string& role, int replicas, const RoleSetup& setup) {
    for (int i = 0; i < replicas; ++i) {
      const std::string name = absl::StrCat(role, "-", i);
      ASSIGN_OR_RETURN(ServerPorts ports, ServerPorts::Reserve());
      addresses.push_back(absl::StrCat("--", role, "=", ports.grpc->address()));
      Environment environment = setup.environment;
      if (TestsUseGpu()) environment.merge(NcclOnSharedGpu(name));
      cluster->servers_.emplace_back(name,
                                     BatonCommand({{role, options.model, "--node-name=" + name},
                                                   DeviceFlags(),
                                                   options.model_flags,
                                                   options.node_flags,
                                                   setup.flags},
                                                  std::move(environment)),
                                     std::move(ports));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add_nodes("prefill", options.prefill_replicas, options.prefill));
  RETURN_IF_ERROR(add_nodes("decode", options.decode_replicas, options.decode));
  const Command router = BatonCommand({{"router", options.model, "--drain-delay=0"},
                                       addresses,
                                       options.model_flags,
                                       options.router.flags},
                                      options.router.environment);
  for (int i = 0; i < options.router_replicas; ++i) {
    ASSIGN_OR_RETURN(ServerPorts ports, ServerPorts::Reserve());
    cluster->servers_.emplace_back(RouterName(i), router, std::move(ports));
  }
  return cluster;
}

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Start(const ClusterOptions& options) {
  if (options.through_serve) return StartServe(options);
  ASSIGN_OR_RETURN(std::unique_ptr<Cluster> cluster, Plan(options));
  for (TestServer& server : cluster->servers_) RETURN_IF_ERROR(server.Start());
  for (TestServer& server : cluster->servers_) RETURN_IF_ERROR(server.WaitUntilReady());
  RETURN_IF_ERROR(cluster->WaitUntilUp());
  return cluster;
}

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::StartServe(const ClusterOptions& options) {
  for (const RoleSetup* setup : {&options.prefill, &options.decode}) {
    CHECK(setup->flags.empty() && setup->environment.empty()) << "serve treats its nodes alike";
  }
  const Command command =
      BatonCommand({{"serve", options.model, "--port=0", "--grpc-port=0",
                     absl::StrCat("--prefill-replicas=", options.prefill_replicas),
                     absl::StrCat("--decode-replicas=", options.decode_replicas)},
                    DeviceFlags(),
                    options.model_flags,
                    options.node_flags,
                    options.router.flags},
                   options.router.environment);
  std::unique_ptr<Cluster> cluster(new Cluster);
  ASSIGN_OR_RETURN(cluster->serve_, Process::Start(command));
  RETURN_IF_ERROR(cluster->serve_->WaitForOutput("Ctrl-C stops the server."));
  const Words lines = absl::StrSplit(cluster->serve_->Output(), '\n');
  for (const std::string& line : lines) {
    // NAME pid PID gRPC ADDRESS URL/metrics
    const Words row = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (row.size() != 6 || row[1] != "pid") continue;
    cluster->servers_.emplace_back(row[0], std::stoi(row[2]),
                                   std::string(absl::StripSuffix(row[5], "/metrics")), row[4]);
  }
  RETURN_IF_ERROR(cluster->WaitUntilUp());
  return cluster;
}

Process& Cluster::serve() {
  CHECK(serve_ != nullptr) << "this cluster was not started through `baton serve`";
  return *serve_;
}

TestServer& Cluster::Find(const std::string& name) {
  const auto found = std::ranges::find(servers_, name, &TestServer::name);
  CHECK(found != servers_.end()) << "the cluster has no " << name;
  return *found;
}

std::string Cluster::RouterName(int index) {
  return index == 0 ? "router" : absl::StrCat("router-", index);
}

std::vector<TestServer*> Cluster::Running(bool routers) {
  std::vector<TestServer*> found;
  for (TestServer& server : servers_) {
    if (server.name().starts_with("router") == routers && server.running()) {
      found.push_back(&server);
    }
  }
  return found;
}

absl::Status Cluster::WaitUntilUp() {
  const std::vector<TestServer*> nodes = Running(/*routers=*/false);
  for (TestServer* node : nodes) RETURN_IF_ERROR(node->WaitUntilReady());
  const bool can_serve = std::ranges::any_of(
      nodes, [](const TestServer* node) { return node->name().starts_with("decode"); });
  for (TestServer* router : Running(/*routers=*/true)) {
    const auto counted = [&] {
      return router->Metric("baton_nodes_up").value_or(-1) == static_cast<double>(nodes.size()) &&
             router->Probe("/ready") == (can_serve ? 200 : 503);
    };
    if (!Eventually([&] { return !router->running() || counted(); }) || !router->running()) {
      return absl::UnavailableError(
          absl::StrCat(router->name(), " does not see ", nodes.size(), " nodes"));
    }
  }
  return absl::OkStatus();
}

absl::Status Cluster::Restart(TestServer& server) {
  if (server.running()) server.Kill();
  // Otherwise the router's count could still be that of the old process.
  RETURN_IF_ERROR(WaitUntilUp());
  RETURN_IF_ERROR(server.Start());
  RETURN_IF_ERROR(server.WaitUntilReady());
  return WaitUntilUp();
}

absl::Status Cluster::WaitUntilClean(Duration limit) {
  absl::Status status;
  const auto clean = [&] {
    status = absl::OkStatus();
    for (const TestServer* node : Running(/*routers=*/false)) {
      status.Update(CheckZero(*node, R"(baton_kv_blocks{state="held"})"));
      status.Update(CheckZero(*node, "baton_node_requests"));
    }
    for (const TestServer* router : Running(/*routers=*/true)) {
      status.Update(CheckZero(*router, "baton_requests_in_flight"));
    }
    return status.ok();
  };
  return Eventually(clean, limit) ? absl::OkStatus() : status;
}

}  // namespace baton
