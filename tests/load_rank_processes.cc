// NCCL cannot join two threads on one GPU, so here each rank but the first is a copy of this
// program.
#include <gtest/gtest.h>

#include <iostream>
#include <string_view>

#include "backend/cuda/nccl_collectives.h"
#include "base/status.h"
#include "ranks/follower.h"
#include "ranks/group_runner.h"
#include "tests/harness/cluster.h"
#include "tests/load_ranks.h"
#include "tests/rank_rig.h"

namespace baton {
namespace {

constexpr char kRankFlag[] = "--rank";

int RunRank() {
  const absl::StatusOr<std::unique_ptr<Follower>> joined = Follower::Join();
  if (!joined.ok()) {
    std::cerr << joined.status() << "\n";
    return 1;
  }
  Follower& follower = **joined;
  const absl::Status filled = FillWithNan(follower.runner().backend().kv());
  if (!filled.ok()) follower.Fail(filled);
  follower.Follow();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> LoadRanks(const CheckpointSpec& model,
                                                  const EngineOptions& options,
                                                  const SpeculativeConfig& speculation) {
  DeviceSetup device{.is_gpu = TestsUseGpu()};
  if (device.is_gpu) {
    ASSIGN_OR_RETURN(const std::vector<Gpu> gpus, ListGpus());
    device.shares_gpu = options.ranks.size() > gpus.size();
    // Late for CUDA's variable, which matters only beside a KV link. NCCL has yet to read its own.
    if (options.ranks.size() > 1) SetUpNcclEnvironment(device.shares_gpu);
  }
  if (options.ranks.size() == 1) {
    const auto open = [&](int rank) { return OpenDevice(device, options.ranks, rank); };
    return RankRig::Load(model, options, open, speculation);
  }
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(model));
  ASSIGN_OR_RETURN(
      std::unique_ptr<GroupRunner> group,
      GroupRunner::Load(checkpoint,
                        {.setup = {.engine = options, .speculation = speculation, .device = device},
                         .command = {"/proc/self/exe", {kRankFlag}},
                         .stall_timeout = kPatience}));
  RETURN_IF_ERROR(FillWithNan(group->own().backend().kv()));
  return group;
}

}  // namespace baton

int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == baton::kRankFlag) return baton::RunRank();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
