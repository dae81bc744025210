// A model on a device with its KV pool, ready to run batches. One thread at a time may call it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "checkpoint/checkpoint.h"
#include "engine/engine_options.h"
#include "engine/speculative/config.h"
#include "engine/speculative/draft_passes.h"
#include "model/draft_network.h"
#include "model/transformer.h"

namespace baton {

class ModelRunner {
 public:
  struct Device {
    std::unique_ptr<Backend> backend;
    bool is_gpu = false;
    int cpu_threads = 1;
    size_t set_aside_bytes = 0;  // Kept out of the pool.
  };

  // `speculation` is resolved.
  static absl::StatusOr<std::unique_ptr<ModelRunner>> Load(
      const Checkpoint& checkpoint, const EngineOptions& options, Device device,
      const SpeculativeConfig& speculation = {});

  // The options with every choice made, so that none is 0. A batch holds at most
  // max_num_batched_tokens rows, max_num_seqs chunks, and MaxSamples() samples.
  const EngineOptions& options() const { return options_; }
  const std::string& weights_digest() const { return weights_digest_; }
  // Equal on nodes whose draft layers hold the same KV. Empty without a draft network.
  const std::string& drafter_name() const { return drafter_name_; }
  bool on_gpu() const { return on_gpu_; }
  Backend& backend() { return *backend_; }

  // As in Backend.
  void Launch(const Batch& batch, LayerListener listener = nullptr) {
    backend_->Launch(batch, std::move(listener));
  }
  absl::StatusOr<std::vector<Sample>> Wait() { return backend_->Wait(); }

  // Runs the draft network, right after the Wait() that gave `samples` for `step`. `listener` hears
  // of the draft layers.
  absl::StatusOr<Drafts> Draft(const Batch& step, std::span<const Sample> samples,
                               const DraftOrder& order, LayerListener listener = nullptr);

 private:
  ModelRunner() = default;

  // Also sets the scales of `limits.kv`.
  absl::Status LoadWeights(const Checkpoint& checkpoint, StepLimits& limits);
  void Forward(StepShape shape) const;

  EngineOptions options_;
  bool on_gpu_ = false;
  std::string weights_digest_;
  std::string drafter_name_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Transformer> model_;
  std::unique_ptr<DraftNetwork> drafter_;  // May be null.
};

}  // namespace baton
