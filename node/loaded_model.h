// From a node's flags to a model that is ready on its device.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/cuda/cuda_backend.h"
#include "engine/model_runner.h"
#include "node/node_options.h"
#include "proto/fingerprint.h"

namespace baton {

// The GPU that `choice` leads to, or none for the CPU.
absl::StatusOr<std::optional<Gpu>> ChooseGpu(DeviceChoice choice);
// The same for a node's rank 0, before any other use of CUDA. An error if its other ranks would
// have none.
absl::StatusOr<std::optional<Gpu>> ChooseGpu(const NodeOptions& options);

struct LoadedModel {
  Checkpoint checkpoint;
  std::unique_ptr<Runner> runner;
  ModelRunner* own = nullptr;     // The part of it in this process.
  std::vector<int> rank_sockets;  // For the handoff, to each of the other ranks.
  wire::Fingerprint fingerprint;
};

// What a role asks of the model.
struct RoleNeeds {
  SpeculativeConfig speculation;
  size_t set_aside_bytes = 0;  // Kept out of each GPU's pool.
  bool sends_kv = false;
};

// Any other ranks die with the calling thread.
absl::StatusOr<LoadedModel> LoadModel(const NodeOptions& options, const std::optional<Gpu>& gpu,
                                      const RoleNeeds& role);

}  // namespace baton
