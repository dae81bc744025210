// From a node's flags to a model that is ready on its device.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "backend/cuda/cuda_backend.h"
#include "engine/model_runner.h"
#include "node/node_options.h"
#include "proto/fingerprint.h"

namespace baton {

// The GPU that `choice` leads to, or none for the CPU.
absl::StatusOr<std::optional<Gpu>> ChooseGpu(DeviceChoice choice);

struct LoadedModel {
  Checkpoint checkpoint;
  std::unique_ptr<ModelRunner> runner;
  wire::Fingerprint fingerprint;
};

// On a GPU, `set_aside_bytes` are kept out of the pool.
absl::StatusOr<LoadedModel> LoadModel(const NodeOptions& options,
                                      const SpeculativeConfig& speculation,
                                      const std::optional<Gpu>& gpu, size_t set_aside_bytes);

}  // namespace baton
