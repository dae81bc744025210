// A node's ranks behind the interface of one runner. This process is rank 0, and starts the others.
//
// Wait() gives no error: whatever befalls a rank ends the process, as RankProcesses says.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/model_runner.h"
#include "ranks/rank_processes.h"
#include "ranks/rank_setup.h"
#include "ranks/shared_steps.h"

namespace baton {

class GroupRunner final : public Runner {
 public:
  struct Options {
    // For the node as a whole: its CPU threads, and its use of each GPU, are shared out. The
    // checkpoint's spec and the ranks' meeting place are filled in.
    RankSetup setup;
    // With the rank's number appended, it starts a process that runs a Follower.
    Command command;
    Duration stall_timeout{};
  };

  // Downloads what is missing before the other ranks start. They die with the calling thread.
  static absl::StatusOr<std::unique_ptr<GroupRunner>> Load(const Checkpoint& checkpoint,
                                                           Options options);

  // Rank 0's share. Steps must go through the group.
  ModelRunner& own() { return *own_; }
  // Of all ranks together.
  const std::vector<std::string>& tensor_digests() const { return tensor_digests_; }
  std::vector<int> handoff_sockets() const { return others_->handoff_sockets(); }

  const EngineOptions& options() const override { return own_->options(); }
  bool on_gpu() const override { return own_->on_gpu(); }
  bool drafter_is_head() const override { return own_->drafter_is_head(); }
  void Launch(const Batch& batch, LayerListener listener) override;
  // Returns when every rank has finished the step.
  absl::StatusOr<std::vector<Sample>> Wait() override;

 private:
  GroupRunner() = default;

  // Starts the others, and leaves rank 0's own in `options.setup`.
  absl::Status StartOthers(Options& options);
  PoolPlan AgreeOnPool(PoolPlan smallest);
  absl::Status HearReports();
  void ReportHeldLayer();

  int vocab_size_ = 0;
  std::vector<std::string> tensor_digests_;
  Descriptor meeting_memory_;
  std::unique_ptr<RankProcesses> others_;  // Outlive `own_`, which may wait for a queued step.
  std::optional<SharedSteps> steps_;       // So do that step's batches.
  std::unique_ptr<ModelRunner> own_;
  // Reports the last layer that rank 0 has stored, which the others may not have yet.
  std::function<void()> held_layer_;
};

}  // namespace baton
