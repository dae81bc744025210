#include "tests/rank_rig.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "absl/log/check.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/shared_memory_collectives.h"
#include "base/status.h"

namespace baton {
namespace {

absl::Status OnEveryRank(size_t ranks, const std::function<absl::Status(int)>& body) {
  std::vector<absl::Status> results(ranks);
  {
    std::vector<std::jthread> threads(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      threads[rank] = std::jthread([&, rank] { results[rank] = body(rank); });
    }
  }
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace

absl::Status FillWithNan(KvStore& kv) {
  const KvLayout& layout = kv.layout();
  KvRegion all{0, layout.shape().num_layers(), std::vector<BlockId>(layout.num_blocks())};
  std::iota(all.blocks.begin(), all.blocks.end(), 0);
  ASSIGN_OR_RETURN(const Staging staging, kv.NewStaging(layout.bytes(), Memory::kHost));
  std::fill_n(staging.get(), layout.bytes(), std::byte{0xff});
  return kv.Unpack(all, staging.get());
}

RankDevices CpuRanks(const RankLayout& layout) {
  const std::shared_ptr<int> memory(new int(NewMeetingMemory(layout).value()), [](const int* fd) {
    close(*fd);
    delete fd;
  });
  return [=](int rank) -> absl::StatusOr<ModelRunner::Device> {
    ModelRunner::Device device{.backend = NewCpuBackend(1)};
    ASSIGN_OR_RETURN(device.collectives, JoinSharedMemoryCollectives(*memory, layout, rank));
    return device;
  };
}

absl::StatusOr<std::unique_ptr<RankRig>> RankRig::Load(const CheckpointSpec& model,
                                                       const EngineOptions& options,
                                                       const RankDevices& devices,
                                                       const SpeculativeConfig& speculation) {
  CHECK_GT(options.num_kv_blocks, 0) << "the ranks' pools must agree";
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(model));
  auto rig = std::make_unique<RankRig>();
  rig->ranks_.resize(options.ranks.size());
  RETURN_IF_ERROR(OnEveryRank(rig->ranks_.size(), [&](int rank) -> absl::Status {
    ASSIGN_OR_RETURN(ModelRunner::Device device, devices(rank));
    device.rank = rank;
    ASSIGN_OR_RETURN(rig->ranks_[rank],
                     ModelRunner::Load(checkpoint, options, std::move(device), speculation));
    return FillWithNan(rig->ranks_[rank]->backend().kv());
  }));
  return rig;
}

void RankRig::Launch(const Batch& batch, LayerListener listener) {
  CHECK(listener == nullptr);
  launched_.push_back(&batch);
}

absl::StatusOr<std::vector<Sample>> RankRig::Wait() {
  const std::vector<const Batch*> batches = std::exchange(launched_, {});
  std::vector<std::vector<Sample>> samples(ranks_.size());
  RETURN_IF_ERROR(OnEveryRank(ranks_.size(), [&](int rank) -> absl::Status {
    for (const Batch* batch : batches) ranks_[rank]->Launch(*batch, nullptr);
    ASSIGN_OR_RETURN(samples[rank], ranks_[rank]->Wait());
    return absl::OkStatus();
  }));
  const auto same = [](const Sample& a, const Sample& b) {
    return a.token == b.token && a.logprob == b.logprob;
  };
  for (const std::vector<Sample>& other : samples) {
    if (!std::ranges::equal(other, samples[0], same)) {
      return absl::InternalError("the ranks' samples differ, or are NaN");
    }
  }
  return std::move(samples[0]);
}

}  // namespace baton
