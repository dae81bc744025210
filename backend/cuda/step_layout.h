// A step's metadata as one run of bytes, which one copy takes to the device.
#pragma once

#include <cstddef>
#include <map>

#include "absl/status/status.h"
#include "backend/backend.h"

namespace baton::gpu {

// Byte offsets of the arrays of kernels/step_data.h. They depend on the padded shape alone, so that
// a graph can hold them.
struct StepLayout {
  struct Tiles {
    size_t offset = 0;
    int capacity = 0;
  };

  StepLayout() = default;
  StepLayout(const StepLimits& limits, StepShape shape);

  size_t rows = 0;
  size_t samples = 0;
  std::map<int, Tiles> tiles;  // For each number of KV heads that a layer has.
  size_t lists = 0;  // Block tables, seen tokens and masks: last, because their length varies.
};

// The bytes that any step within `limits` fits in.
size_t MaxStepBytes(const StepLimits& limits);

// Refuses a batch that would make a kernel leave its buffers, which would cost the process its GPU.
// The pass before had `samples_before` samples.
absl::Status CheckBatch(const Batch& batch, const StepLimits& limits, int num_blocks,
                        int samples_before = 0);

struct PackedStep {
  size_t bytes = 0;
  std::map<int, int> num_tiles;  // By KV heads.
  bool has_partials = false;
};

// Writes a batch that passed CheckBatch(), and zeros for the padding. `out` is aligned to 16 bytes.
PackedStep PackStep(const Batch& batch, const StepLimits& limits, const StepLayout& layout,
                    int thread_blocks, std::byte* out);

}  // namespace baton::gpu
