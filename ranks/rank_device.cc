#include "ranks/rank_device.h"

#include "absl/strings/str_format.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/shared_memory_collectives.h"
#include "backend/cuda/nccl_collectives.h"
#include "base/status.h"

namespace baton {

absl::StatusOr<ModelRunner::Device> OpenDevice(const DeviceSetup& setup, const RankLayout& layout,
                                               int rank) {
  ModelRunner::Device device{.is_gpu = setup.is_gpu,
                             .cpu_threads = setup.cpu_threads,
                             .set_aside_bytes = setup.set_aside_bytes,
                             .rank = rank};
  ASSIGN_OR_RETURN(device.backend,
                   setup.is_gpu ? NewCudaBackend() : NewCpuBackend(setup.cpu_threads));
  if (layout.size() == 1) return device;
  ASSIGN_OR_RETURN(device.collectives,
                   setup.is_gpu
                       ? JoinNcclCollectives(setup.rendezvous, layout, rank, *device.backend)
                       : JoinSharedMemoryCollectives(setup.meeting_memory, layout, rank));
  return device;
}

absl::Status CheckEnoughGpus(const RankLayout& layout, int gpus, bool may_share) {
  if (may_share || layout.size() <= gpus) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "--tensor-parallel-size %d and --context-parallel-size %d need %d GPUs, and the number "
      "visible is %d. For a test, --ranks-share-gpus runs them on fewer",
      layout.tensor, layout.context, layout.size(), gpus));
}

std::vector<GpuShare> ShareOutGpus(int ranks, const std::vector<Gpu>& gpus, double utilization) {
  const auto count = static_cast<int>(gpus.size());
  std::vector<GpuShare> shares(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const int gpu = rank % count;
    const int tenants = (ranks + count - 1 - gpu) / count;
    shares[rank] = {gpus[gpu].uuid, utilization / tenants};
  }
  return shares;
}

}  // namespace baton
