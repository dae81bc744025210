#include "cli/serve.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backend/cpu/resources.h"
#include "base/security/api_keys.h"
#include "base/security/tls_identity.h"
#include "base/status.h"
#include "checkpoint/checkpoint.h"
#include "cli/chat.h"
#include "cli/placement.h"
#include "cli/reserved_port.h"
#include "cli/supervisor.h"
#include "cli/terminal_text.h"
#include "engine/memory_plan.h"
#include "engine/speculative/drafter_files.h"
#include "kvtransfer/link_options.h"
#include "model/rank.h"
#include "node/loaded_model.h"
#include "ranks/rank_device.h"

namespace baton {
namespace {

// One child, as its user reaches it.
struct Server {
  std::string name;
  ServerPorts ports;
  pid_t pid = 0;
};

absl::StatusOr<Machine> InspectMachine(DeviceChoice device) {
  Machine machine{.cores = cpu::UsableCores()};
  machine.free_memory_bytes = cpu::UsableMemory().free_bytes;
  ASSIGN_OR_RETURN(const std::optional<Gpu> first, ChooseGpu(device));
  if (!first.has_value()) return machine;
  ASSIGN_OR_RETURN(machine.gpus, ListGpus());
  return machine;
}

std::string SpeculativeConfigOf(const ServeOptions& options, NodeRole role) {
  const auto& own = role == NodeRole::kPrefill ? options.prefill_speculative_config
                                               : options.decode_speculative_config;
  return own.value_or(options.node.options.speculative_config);
}

// A role without nodes asks nothing of the other.
RoleRanks RanksOf(const ServeOptions& options) {
  const RankLayout& decode = options.ranks.decode;
  return options.prefill_replicas == 0 ? RoleRanks{decode, decode} : options.ranks;
}

// Refuses what it can before the download, and leaves the model and any drafters in the cache.
absl::StatusOr<PlacedNodes> Prepare(const ServeOptions& options) {
  const NodeOptions& node = options.node.options;
  std::vector<SpeculativeConfig> speculations;
  for (const NodeRole role : {NodeRole::kPrefill, NodeRole::kDecode}) {
    ASSIGN_OR_RETURN(speculations.emplace_back(),
                     ParseSpeculativeConfig(SpeculativeConfigOf(options, role)));
  }
  const RoleRanks ranks = RanksOf(options);
  if (!node.allow_unlike_numerics) RETURN_IF_ERROR(ranks.CheckAlike());
  RETURN_IF_ERROR(ApiKeys::Load(options.router.api_keys).status());
  for (const TlsFiles& files : {options.router.tls, options.process.cluster_tls}) {
    RETURN_IF_ERROR(TlsIdentity::Load(files).status());
  }
  ASSIGN_OR_RETURN(const Machine machine, InspectMachine(node.device));
  const auto gpus = static_cast<int>(machine.gpus.size());
  for (const RankLayout& layout : {ranks.prefill, ranks.decode}) {
    RETURN_IF_ERROR(CheckTransport(options.node.transport, gpus > 0, layout.size()));
    if (gpus > 0) RETURN_IF_ERROR(CheckEnoughGpus(layout, gpus, node.ranks_share_gpus));
  }
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(options.router.checkpoint));
  RETURN_IF_ERROR(WantedModelLen(checkpoint.config(), node.engine).status());
  for (const RankLayout& layout : {ranks.prefill, ranks.decode}) {
    RETURN_IF_ERROR(CheckDivides(layout, checkpoint.config()));
  }
  RETURN_IF_ERROR(checkpoint.OpenWeights().status());
  for (const SpeculativeConfig& speculation : speculations) {
    RETURN_IF_ERROR(FetchDrafter(speculation, checkpoint.dummy_weights()).status());
  }
  EngineOptions undivided = node.engine;
  undivided.ranks = {};
  return PlaceNodes(machine, {.prefill_replicas = options.prefill_replicas,
                              .decode_replicas = options.decode_replicas,
                              .threads = node.threads,
                              .gpu_memory_utilization = node.engine.gpu_memory_utilization,
                              .transport = options.node.transport,
                              .weight_bytes = WeightBytes(checkpoint.config(), undivided),
                              .nccl_bytes = LinkDeviceBytes(TransportChoice::kNccl),
                              .ranks = ranks,
                              .ranks_share_gpus = node.ranks_share_gpus});
}

void Append(std::vector<std::string>& words, const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
}

Command RoleCommand(const ServeOptions& options, const char* role, const ServerPorts& ports,
                    const std::vector<std::string>& flags, Environment environment = {}) {
  std::vector<std::string> words = {role};
  Append(words, ports.Flags());
  Append(words, options.common_flags);
  Append(words, options.process.Flags());
  Append(words, flags);
  Append(words, {"--", options.router.checkpoint.model});
  // Every child then reads the commit that was just downloaded, even if its branch moves on.
  environment["HF_HUB_OFFLINE"] = "1";
  // All children are on this host, and NCCL would listen on an outside interface.
  if (std::getenv("NCCL_SOCKET_IFNAME") == nullptr) environment["NCCL_SOCKET_IFNAME"] = "lo";
  return {kThisProgram, std::move(words), std::move(environment), "baton"};
}

// Anyone on this host can read a command line, so keys travel in the environment.
Command RouterChild(const ServeOptions& options, const ServerPorts& ports,
                    std::vector<std::string> flags) {
  const KeySource& keys = options.router.api_keys;
  const TlsFiles& tls = options.router.tls;
  if (!keys.file.empty()) flags.push_back("--api-key-file=" + keys.file);
  if (!tls.empty()) Append(flags, {"--tls-cert-file=" + tls.cert, "--tls-key-file=" + tls.key});
  Command command = RoleCommand(options, "router", ports, flags);
  if (!keys.keys.empty()) command.environment[kApiKeyVariable] = absl::StrJoin(keys.keys, " ");
  return command;
}

absl::StatusOr<Server> StartNode(const ServeOptions& options, const PlacedNode& node,
                                 Supervisor& supervisor) {
  ASSIGN_OR_RETURN(ServerPorts ports, ServerPorts::Reserve());
  std::vector<std::string> flags = {"--node-name=" + node.name};
  Append(flags, options.engine_flags);
  Append(flags, node.flags);
  Append(flags, RanksOf(options).Flags(node.role, options.node.options.engine.block_size));
  if (const std::string config = SpeculativeConfigOf(options, node.role); !config.empty()) {
    flags.push_back("--speculative-config=" + config);
  }
  Command command = RoleCommand(options, RoleName(node.role), ports, flags, node.environment);
  command.environment[kApiKeyVariable] = "";  // Only the router needs a key.
  ASSIGN_OR_RETURN(const pid_t pid, supervisor.Start(node.name, command, *ports.grpc));
  return Server{node.name, std::move(ports), pid};
}

// How to run this program from the current folder.
std::string OwnPath() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink(kThisProgram, error);
  if (error) return "baton";
  const std::string near = path.lexically_relative(std::filesystem::current_path(error));
  return near.empty() || near.starts_with("..") ? path.string() : "./" + near;
}

std::string Banner(const RouterOptions& front, const Server& router,
                   const std::vector<Server>& nodes) {
  const std::string& grpc = router.ports.grpc->address();
  const std::string url =
      (front.tls.empty() ? "http://" : "https://") + router.ports.http->address();
  const bool keyed = !front.api_keys.empty();
  std::string text = absl::StrFormat(
      "\nServing %s\n\n  HTTP  %s/v1\n  gRPC  %s\n\n",
      front.served_model_name.empty() ? front.checkpoint.model : front.served_model_name, url,
      grpc);
  const auto add_row = [&](const Server& server) {
    absl::StrAppendFormat(&text, "  %-10s pid %-8d gRPC %-16s %s/metrics\n", server.name,
                          server.pid, server.ports.grpc->address(), server.ports.url());
  };
  add_row(router);
  for (const Server& node : nodes) add_row(node);
  absl::StrAppendFormat(&text,
                        "\nTry it from another terminal%s:\n\n"
                        "  curl %s -H 'Content-Type: application/json' \\\n%s"
                        "    -d '{\"messages\": [{\"role\": \"user\", \"content\": \"Hello!\"}], "
                        "\"max_tokens\": 64}'\n\n"
                        "  %s chat%s%s\n\nCtrl-C stops the server.\n",
                        keyed ? ", with a key in BATON_API_KEY" : "",
                        ShellWord(url + "/v1/chat/completions"),
                        keyed ? "    -H \"Authorization: Bearer $BATON_API_KEY\" \\\n" : "",
                        ShellWord(OwnPath()), front.tls.empty() ? "" : " --tls",
                        grpc == ChatOptions().address ? "" : " --address " + ShellWord(grpc));
  return WithoutControls(text);
}

}  // namespace

absl::Status RunServe(const ServeOptions& options) {
  const RouterOptions& front = options.router;
  Server router{"router"};
  ASSIGN_OR_RETURN(router.ports, ServerPorts::Reserve(front.host, front.port, front.grpc_port));
  ASSIGN_OR_RETURN(const PlacedNodes placement, Prepare(options));
  if (!placement.why_colocated.empty()) {
    LOG(WARNING) << "running colocated, with no prefill node: " << placement.why_colocated
                 << ". --prefill-replicas 1 overrides this.";
  }

  Supervisor supervisor(front.drain_timeout);
  std::vector<Server> nodes;
  std::vector<std::string> router_flags = {"--host=" + front.host, "--drain-delay=0"};
  Append(router_flags, options.routing_flags);
  for (const PlacedNode& node : placement.nodes) {
    ASSIGN_OR_RETURN(nodes.emplace_back(), StartNode(options, node, supervisor));
    router_flags.push_back(
        absl::StrCat("--", RoleName(node.role), "=", nodes.back().ports.grpc->address()));
  }
  int router_output[2];
  if (pipe2(router_output, O_CLOEXEC | O_NONBLOCK) != 0) return absl::ErrnoToStatus(errno, "pipe");
  const absl::Cleanup closer = [&] { std::ranges::for_each(router_output, close); };
  ASSIGN_OR_RETURN(router.pid,
                   supervisor.Start(router.name, RouterChild(options, router.ports, router_flags),
                                    *router.ports.grpc, {.output = router_output[1]}));

  const std::string banner = Banner(front, router, nodes);
  return supervisor.Run([&] {
    if (char byte = 0; read(router_output[0], &byte, 1) != 1) return false;
    std::cout << banner << std::flush;
    return true;
  });
}

}  // namespace baton
