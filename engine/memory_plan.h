// How large the weights are and how large the KV pool may be, as pure functions.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "backend/kv_layout.h"
#include "checkpoint/model_config.h"
#include "engine/engine_options.h"

namespace baton {

// On each rank's device, where weights are BF16 or, in the layers' matrices, FP8. It counts every
// such matrix of an FP8 checkpoint as FP8, and leaves out the scales.
size_t WeightBytes(const ModelConfig& config, const EngineOptions& options);

// The most positions that the options and the model allow. The pool may hold fewer.
absl::StatusOr<int> WantedModelLen(const ModelConfig& config, const EngineOptions& options);

// What the device shows once all but the pool is allocated.
struct MemoryUse {
  bool on_gpu = false;
  size_t total_bytes = 0;
  size_t free_bytes = 0;
  size_t own_bytes = 0;        // What this process holds.
  size_t set_aside_bytes = 0;  // What it will allocate later, beside the pool.
};

struct PoolPlan {
  int num_blocks = 0;
  int max_model_len = 0;  // At most what `num_blocks` hold.
};

// `kv` is one rank's. Fails, naming the --max-model-len that would fit, if the one that was asked
// for does not.
absl::StatusOr<PoolPlan> PlanPool(const EngineOptions& options, int wanted_model_len,
                                  const KvShape& kv, const MemoryUse& memory);

}  // namespace baton
