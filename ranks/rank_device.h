// Which device each rank of a node gets, and how it opens it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/rank_layout.h"
#include "engine/model_runner.h"

namespace baton {

struct DeviceSetup {
  bool is_gpu = false;         // The process's first.
  int cpu_threads = 1;         // The same on every rank, because the step's size follows from it.
  size_t set_aside_bytes = 0;  // Kept out of a GPU's pool.

  // For one of several ranks.
  bool shares_gpu = false;
  int meeting_memory = -1;  // On CPU.
  std::string rendezvous;   // On GPUs.
};

// With several ranks on GPUs, this waits for them all.
absl::StatusOr<ModelRunner::Device> OpenDevice(const DeviceSetup& setup, const RankLayout& layout,
                                               int rank);

// An error, which names the flags, unless each rank can have one of `gpus` or they may share.
absl::Status CheckEnoughGpus(const RankLayout& layout, int gpus, bool may_share);

struct GpuShare {
  std::string uuid;
  double utilization = 0;
};

// For each rank. They take `gpus` in turn, and those on one GPU divide `utilization`.
std::vector<GpuShare> ShareOutGpus(int ranks, const std::vector<Gpu>& gpus, double utilization);

}  // namespace baton
