// Which nodes `baton serve` starts, and what part of the machine each gets. Pure functions.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/cuda_backend.h"
#include "base/child.h"
#include "cli/node_role.h"
#include "cli/role_ranks.h"
#include "kvtransfer/transfer.h"

namespace baton {

struct Machine {
  std::vector<Gpu> gpus;  // If there is none, the nodes run on the processor.
  int cores = 1;
  size_t free_memory_bytes = 0;
};

struct PlacementRequest {
  // Not set unless the flag was given.
  std::optional<int> prefill_replicas;
  std::optional<int> decode_replicas;
  int threads = 0;                    // For each node. 0 splits the cores.
  double gpu_memory_utilization = 0;  // For all the nodes of a GPU together.
  TransportChoice transport = TransportChoice::kAuto;
  size_t weight_bytes = 0;  // Of the whole model.
  size_t nccl_bytes = 0;    // What a rank sets aside if it may use NCCL.
  RoleRanks ranks;
  bool ranks_share_gpus = false;
};

struct PlacedNode {
  NodeRole role;
  std::string name;                // Such as "decode-0".
  std::vector<std::string> flags;  // To follow, and so override, the user's.
  Environment environment;
};

struct PlacedNodes {
  std::vector<PlacedNode> nodes;  // Prefill nodes first.
  std::string why_colocated;      // Empty unless the planner chose that itself.
};

PlacedNodes PlaceNodes(const Machine& machine, const PlacementRequest& request);

// Lets NCCL join processes that share a GPU, which it refuses to do within one host: each process
// poses as a host of its own, and they talk over loopback sockets.
Environment NcclOnSharedGpu(const std::string& node_name);

}  // namespace baton
