#include "cli/roles.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "absl/log/log.h"
#include "base/status.h"
#include "cli/reserved_port.h"
#include "cli/stop_request.h"
#include "decode_node/decode_server.h"
#include "kvtransfer/kv_rank.h"
#include "metrics/json_log.h"
#include "prefill_node/prefill_server.h"
#include "ranks/follower.h"

namespace baton {
namespace {

// A router's time to tell its clients that their requests are over.
constexpr Duration kFarewell = std::chrono::seconds(1);

// Even with a --drain-timeout of 0, peers should hear of a drain and not of a death.
Duration ExitLimit(Duration drain_timeout) {
  return std::max<Duration>(drain_timeout, std::chrono::seconds(5));
}

// A container's log merges both streams, so this line has the log's format too.
void AnnounceAllUp() {
  constexpr char kNews[] = "Every node is up.";
  if (JsonLog::Installed() != nullptr) {
    JsonLog("router", STDOUT_FILENO).Write(absl::LogSeverity::kInfo, kNews);
  } else {
    std::cout << kNews << "\n" << std::flush;
  }
}

template <typename Server>
void DrainOnRequest(Server& server, StopRequest& stop, Duration drain_timeout) {
  stop.Wait();
  ExitAtTheLatestIn(ExitLimit(drain_timeout));
  LOG(INFO) << "draining for at most " << ToSeconds(drain_timeout)
            << " s. A second signal stops at once";
  server.Drain();
}

std::vector<std::string> RankArguments(const NodeCommand& command) {
  std::vector<std::string> words = command.process.Flags();
  words.insert(words.begin(), "rank");
  words.insert(words.end(), {"--", command.LogName()});
  return words;
}

template <typename Server>
absl::Status Serve(const NodeCommand& command) {
  // A node listens for gRPC only after loading, which is late to learn that the port is taken.
  NodeOptions node = command.options;
  ASSIGN_OR_RETURN(const auto ports, ServerPorts::Reserve(node.host, node.port, node.grpc_port));
  LOG_IF(WARNING, !ports.grpc->is_loopback() && command.process.cluster_tls.empty())
      << "listening on " << node.host << " without mutual TLS: anyone who reaches this node can "
      << "submit work and read its KV cache. See --cluster-ca-file";
  node.rank_arguments = RankArguments(command);
  ASSIGN_OR_RETURN(const auto server, Server::Start(node, command.transport));
  StopRequest stop;
  DrainOnRequest(*server, stop, node.drain_timeout);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunNode(const NodeCommand& command) {
  return command.role == NodeRole::kPrefill ? Serve<PrefillServer>(command)
                                            : Serve<DecodeServer>(command);
}

absl::Status RunRank() {
  const StopSignalHandler ignore([](int /*signal*/) {});
  ASSIGN_OR_RETURN(const std::unique_ptr<Follower> follower, Follower::Join());
  const RankSetup& setup = follower->setup();
  ModelRunner& runner = follower->runner();
  const auto handoff = KvRank::Start(runner.backend().kv(), {.layout = setup.engine.ranks,
                                                             .whole_kv = runner.whole_kv(),
                                                             .rank = follower->rank(),
                                                             .socket = follower->handoff_socket(),
                                                             .sends = setup.sends_kv,
                                                             .host = setup.host});
  if (!handoff.ok()) follower->Fail(handoff.status());
  follower->Follow();
}

absl::Status RunRouter(const RouterOptions& options) {
  ASSIGN_OR_RETURN(const auto ports,
                   ServerPorts::Reserve(options.host, options.port, options.grpc_port));
  LOG_IF(WARNING, !ports.grpc->is_loopback() && options.api_keys.empty())
      << "listening on " << options.host << " without an API key: anyone who reaches this host "
      << "can use the model. See --api-key-file";
  RouterOptions in_time = options;
  in_time.drain_timeout =
      std::min(options.drain_timeout, ExitLimit(options.drain_timeout) - kFarewell);
  ASSIGN_OR_RETURN(const auto router, RouterServer::Start(in_time));
  StopRequest stop;
  while (!stop.Wait(std::chrono::milliseconds(20))) {
    if (!router->all_nodes_up()) continue;
    AnnounceAllUp();
    break;
  }
  DrainOnRequest(*router, stop, options.drain_timeout);
  return absl::OkStatus();
}

}  // namespace baton
