// A node's ranks as threads of one process, where their pools can be seen.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/model_runner.h"

namespace baton {

// Gives each rank its back end and collectives. It is called on all ranks' threads at once.
using RankDevices = std::function<absl::StatusOr<ModelRunner::Device>(int rank)>;

RankDevices CpuRanks(const RankLayout& layout);

absl::Status FillWithNan(KvStore& kv);

class RankRig final : public Runner {
 public:
  // Every pool starts full of NaN.
  static absl::StatusOr<std::unique_ptr<RankRig>> Load(const CheckpointSpec& model,
                                                       const EngineOptions& options,
                                                       const RankDevices& devices,
                                                       const SpeculativeConfig& speculation = {});

  ModelRunner& rank(int index) { return *ranks_[index]; }

  const EngineOptions& options() const override { return ranks_[0]->options(); }
  bool on_gpu() const override { return ranks_[0]->on_gpu(); }
  bool drafter_is_head() const override { return ranks_[0]->drafter_is_head(); }
  // Takes no listener.
  void Launch(const Batch& batch, LayerListener listener) override;
  // An error if the ranks' samples differ in any bit.
  absl::StatusOr<std::vector<Sample>> Wait() override;

 private:
  std::vector<std::unique_ptr<ModelRunner>> ranks_;
  std::vector<const Batch*> launched_;
};

}  // namespace baton
