// A model, or one rank's share of it, on a device with its KV pool.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "backend/collectives.h"
#include "checkpoint/checkpoint.h"
#include "engine/engine_options.h"
#include "engine/memory_plan.h"
#include "engine/runner.h"
#include "engine/speculative/config.h"
#include "model/draft_network.h"
#include "model/transformer.h"

namespace baton {

// The ranks of a node all load at once, and then make the same calls with the same batches: with
// a listener on all of them or on none. They get the same samples.
class ModelRunner final : public Runner {
 public:
  struct Device {
    std::unique_ptr<Backend> backend;
    bool is_gpu = false;
    int cpu_threads = 1;
    size_t set_aside_bytes = 0;  // Kept out of the pool.

    // For one of several ranks.
    int rank = 0;
    std::unique_ptr<Collectives> collectives;
    // Called once, before any collective. Takes this rank's plan, and returns the smallest of all.
    std::function<absl::StatusOr<PoolPlan>(PoolPlan)> agree_on_pool;
  };

  // `speculation` is resolved.
  static absl::StatusOr<std::unique_ptr<ModelRunner>> Load(
      const Checkpoint& checkpoint, const EngineOptions& options, Device device,
      const SpeculativeConfig& speculation = {});

  // This rank's part of Weights::TensorDigests().
  const std::vector<std::string>& tensor_digests() const { return tensor_digests_; }
  // Equal on nodes whose draft layers hold the same KV. Empty without a draft network.
  const std::string& drafter_name() const { return drafter_name_; }
  // What all ranks together hold of a block. The back end's pool has the RankShape() of it.
  const KvShape& whole_kv() const { return whole_kv_; }
  Backend& backend() { return *backend_; }

  const EngineOptions& options() const override { return options_; }
  bool on_gpu() const override { return on_gpu_; }
  bool drafter_is_head() const override { return drafter_->is_head(); }
  void Launch(const Batch& batch, LayerListener listener) override {
    backend_->Launch(batch, std::move(listener));
  }
  absl::StatusOr<std::vector<Sample>> Wait() override { return backend_->Wait(); }

 private:
  ModelRunner() = default;

  absl::StatusOr<StepLimits> PlanSteps(const ModelConfig& config, int wanted_model_len,
                                       int draft_passes);
  // Also sets the scales of `limits.kv`.
  absl::Status LoadWeights(const Checkpoint& checkpoint, StepLimits& limits);
  absl::Status StartPool(const Device& device, int wanted_model_len, const KvShape& kv);
  void Forward(StepShape shape) const;

  EngineOptions options_;
  bool on_gpu_ = false;
  int rank_ = 0;
  KvShape whole_kv_;
  std::vector<std::string> tensor_digests_;
  std::string drafter_name_;
  std::unique_ptr<Collectives> collectives_;  // Outlives the back end's graphs, which may use it.
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Transformer> model_;
  std::unique_ptr<DraftNetwork> drafter_;  // May be null.
};

}  // namespace baton
