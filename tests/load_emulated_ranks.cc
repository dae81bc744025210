#include <string>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/nccl_collectives.h"
#include "base/status.h"
#include "tests/load_ranks.h"
#include "tests/rank_rig.h"

namespace baton {

absl::StatusOr<std::unique_ptr<Runner>> LoadRanks(const CheckpointSpec& model,
                                                  const EngineOptions& options,
                                                  const SpeculativeConfig& speculation) {
  ASSIGN_OR_RETURN(const std::string rendezvous, NewNcclRendezvous(options.ranks));
  const auto open = [&](int rank) -> absl::StatusOr<ModelRunner::Device> {
    ModelRunner::Device device{.is_gpu = true};
    ASSIGN_OR_RETURN(device.backend, NewCudaBackend());
    ASSIGN_OR_RETURN(device.collectives,
                     JoinNcclCollectives(rendezvous, options.ranks, rank, *device.backend));
    return device;
  };
  return RankRig::Load(model, options, open, speculation);
}

}  // namespace baton
