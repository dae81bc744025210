#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/nccl_collectives.h"

namespace baton {
namespace {

absl::Status NoCuda() {
  return absl::FailedPreconditionError(
      "this build of Baton has no CUDA; `./dev build --cuda` makes one that has");
}

}  // namespace

absl::StatusOr<std::vector<Gpu>> ListGpus() { return NoCuda(); }

absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend() { return NoCuda(); }

void SetUpNcclEnvironment(bool /*shares_gpu*/) {}

absl::StatusOr<std::string> NewNcclRendezvous(const RankLayout& /*layout*/) { return NoCuda(); }

absl::StatusOr<std::unique_ptr<Collectives>> JoinNcclCollectives(std::string_view /*rendezvous*/,
                                                                 const RankLayout& /*layout*/,
                                                                 int /*rank*/,
                                                                 Backend& /*backend*/) {
  return NoCuda();
}

}  // namespace baton
