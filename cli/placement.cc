#include "cli/placement.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/units.h"

namespace baton {
namespace {

// The least that a useful node needs beside its weights: activations, some KV, and on a GPU the
// context and the libraries' workspaces.
constexpr size_t kCpuHeadroomBytes = size_t{512} << 20;
constexpr size_t kGpuHeadroomBytes = size_t{3} << 30;

// IPC links only processes that share a GPU.
int UsableGpus(const Machine& machine, const PlacementRequest& request) {
  const auto gpus = static_cast<int>(machine.gpus.size());
  return request.transport == TransportChoice::kIpc ? std::min(gpus, 1) : gpus;
}

// Empty if one prefill node and one decode node both fit.
std::string WhyTwoNodesDoNotFit(const Machine& machine, const PlacementRequest& request) {
  const int gpus = UsableGpus(machine, request);
  const int ranks = request.ranks.prefill.size() + request.ranks.decode.size();
  if (ranks <= gpus) return "";
  const bool on_gpu = gpus > 0;
  // Processes take turns on a GPU, and every collective would wait for all its ranks' turns.
  if (on_gpu && ranks > 2 && !request.ranks_share_gpus) {
    return absl::StrCat("two nodes would have ", ranks, " ranks on ", gpus, " GPUs");
  }
  const size_t links = request.transport == TransportChoice::kNccl ? request.nccl_bytes : 0;
  const size_t headroom = on_gpu ? kGpuHeadroomBytes + links : kCpuHeadroomBytes;
  const size_t room =
      on_gpu ? static_cast<size_t>(machine.gpus[0].total_bytes * request.gpu_memory_utilization)
             : machine.free_memory_bytes;
  std::vector<size_t> needs(std::max(gpus, 1));
  size_t turn = 0;
  for (const RankLayout& layout : {request.ranks.prefill, request.ranks.decode}) {
    for (int rank = 0; rank < layout.size(); ++rank) {
      needs[turn++ % needs.size()] += request.weight_bytes / layout.tensor + headroom;
    }
  }
  const size_t most = std::ranges::max(needs);
  if (most <= room) return "";
  return absl::StrCat("two nodes with weights of ", FormatBytes(request.weight_bytes), " need ",
                      FormatBytes(most), on_gpu ? " of one GPU" : "", ", more than the ",
                      FormatBytes(room),
                      on_gpu ? " that --gpu-memory-utilization allows" : " of free memory");
}

// How much of `total` the part at `index` gets, if earlier parts take the remainder.
int EvenShare(int total, int parts, int index) { return (total + parts - 1 - index) / parts; }

int CountRanks(const PlacementRequest& request, const std::vector<PlacedNode>& nodes) {
  int count = 0;
  for (const PlacedNode& node : nodes) count += request.ranks.Of(node.role).size();
  return count;
}

void ShareCores(const Machine& machine, const PlacementRequest& request,
                std::vector<PlacedNode>& nodes) {
  const int count = CountRanks(request, nodes);
  int turn = 0;
  for (PlacedNode& node : nodes) {
    int cores = 0;
    for (int rank = 0; rank < request.ranks.Of(node.role).size(); ++rank) {
      cores += std::max(1, EvenShare(machine.cores, count, turn++));
    }
    node.flags = {"--device=cpu",
                  absl::StrCat("--threads=", request.threads > 0 ? request.threads : cores)};
  }
}

// The ranks of all nodes take the GPUs in turn.
void ShareGpus(const Machine& machine, const PlacementRequest& request,
               std::vector<PlacedNode>& nodes) {
  const int count = CountRanks(request, nodes);
  const int gpus = UsableGpus(machine, request);
  // Every decode node links to every prefill node, so one shared GPU changes how all must connect.
  const bool has_links = nodes.front().role == NodeRole::kPrefill;
  const bool links_on_shared_gpu = has_links && count > gpus;
  const bool is_auto = request.transport == TransportChoice::kAuto;
  // A node that might use NCCL sets memory aside for it. IPC joins only nodes of one rank.
  const bool only_grpc =
      !has_links || (is_auto && links_on_shared_gpu && count > std::ssize(nodes));
  const bool only_ipc = !only_grpc && is_auto && gpus == 1;
  int first = 0;
  for (PlacedNode& node : nodes) {
    const int ranks = request.ranks.Of(node.role).size();
    std::vector<std::string> visible(std::min(ranks, gpus));
    double share = 1;
    for (int i = 0; i < std::ssize(visible); ++i) {
      const int gpu = (first + i) % gpus;
      visible[i] = machine.gpus[gpu].uuid;
      share = std::min(share, 1.0 * EvenShare(ranks, gpus, i) / EvenShare(count, gpus, gpu));
    }
    first += ranks;
    node.flags = {"--device=cuda", absl::StrCat("--gpu-memory-utilization=",
                                                share * request.gpu_memory_utilization)};
    if (only_grpc) node.flags.emplace_back("--kv-transport=grpc");
    if (only_ipc) node.flags.emplace_back("--kv-transport=ipc");
    if (links_on_shared_gpu && request.transport == TransportChoice::kNccl) {
      node.environment = NcclOnSharedGpu(node.name);
    }
    node.environment["CUDA_VISIBLE_DEVICES"] = absl::StrJoin(visible, ",");
  }
}

}  // namespace

PlacedNodes PlaceNodes(const Machine& machine, const PlacementRequest& request) {
  PlacedNodes placement;
  if (!request.prefill_replicas && !request.decode_replicas) {
    placement.why_colocated = WhyTwoNodesDoNotFit(machine, request);
  }
  const auto add = [&](NodeRole role, int replicas) {
    for (int i = 0; i < replicas; ++i) {
      placement.nodes.push_back({role, absl::StrCat(RoleName(role), "-", i)});
    }
  };
  if (placement.why_colocated.empty())
    add(NodeRole::kPrefill, request.prefill_replicas.value_or(1));
  add(NodeRole::kDecode, request.decode_replicas.value_or(1));
  if (machine.gpus.empty()) {
    ShareCores(machine, request, placement.nodes);
  } else {
    ShareGpus(machine, request, placement.nodes);
  }
  return placement;
}

Environment NcclOnSharedGpu(const std::string& node_name) {
  return {{"NCCL_HOSTID", node_name}, {"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_IB_DISABLE", "1"}};
}

}  // namespace baton
