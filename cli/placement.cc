#include "cli/placement.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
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
  if (UsableGpus(machine, request) > 1) return "";
  const bool on_gpu = !machine.gpus.empty();
  const size_t links = request.transport == TransportChoice::kNccl ? request.nccl_bytes : 0;
  const size_t headroom = on_gpu ? kGpuHeadroomBytes + links : kCpuHeadroomBytes;
  const size_t room =
      on_gpu ? static_cast<size_t>(machine.gpus[0].total_bytes * request.gpu_memory_utilization)
             : machine.free_memory_bytes;
  if (2 * (request.weight_bytes + headroom) <= room) return "";
  return absl::StrCat("two copies of the weights (", FormatBytes(request.weight_bytes),
                      " each, and ", FormatBytes(headroom), " to work in) do not fit in the ",
                      FormatBytes(room),
                      on_gpu ? " that --gpu-memory-utilization allows" : " of free memory");
}

// How much of `total` the part at `index` gets, if earlier parts take the remainder.
int EvenShare(int total, int parts, int index) { return (total + parts - 1 - index) / parts; }

void ShareCores(const Machine& machine, const PlacementRequest& request,
                std::vector<PlacedNode>& nodes) {
  const auto count = static_cast<int>(nodes.size());
  for (int i = 0; i < count; ++i) {
    const int threads =
        request.threads > 0 ? request.threads : std::max(1, EvenShare(machine.cores, count, i));
    nodes[i].flags = {"--device=cpu", absl::StrCat("--threads=", threads)};
  }
}

void ShareGpus(const Machine& machine, const PlacementRequest& request,
               std::vector<PlacedNode>& nodes) {
  const auto count = static_cast<int>(nodes.size());
  const int gpus = UsableGpus(machine, request);
  // Every decode node links to every prefill node, so one shared GPU changes how all must connect.
  const bool has_links = nodes.front().role == NodeRole::kPrefill;
  const bool nccl_on_shared_gpu =
      has_links && request.transport == TransportChoice::kNccl && count > gpus;
  // A node that might use NCCL sets memory aside for it.
  const bool only_ipc = has_links && gpus == 1 && request.transport == TransportChoice::kAuto;
  for (int i = 0; i < count; ++i) {
    const int gpu = i % gpus;
    const double share = request.gpu_memory_utilization / EvenShare(count, gpus, gpu);
    nodes[i].flags = {"--device=cuda", absl::StrCat("--gpu-memory-utilization=", share)};
    if (!has_links) nodes[i].flags.emplace_back("--kv-transport=grpc");
    if (only_ipc) nodes[i].flags.emplace_back("--kv-transport=ipc");
    if (nccl_on_shared_gpu) nodes[i].environment = NcclOnSharedGpu(nodes[i].name);
    nodes[i].environment["CUDA_VISIBLE_DEVICES"] = machine.gpus[gpu].uuid;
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
