// Collectives between the GPUs of one node, over NCCL. This header needs no CUDA: in a build
// without it, there is no rendezvous to make or to join.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "backend/collectives.h"
#include "backend/rank_layout.h"

namespace baton {

// Sets the variables that CUDA and NCCL must find in the process of one of several ranks. It comes
// before ListGpus(), any other CUDA call, and any thread that reads the environment. Ranks that
// share a GPU talk over loopback sockets, which is slow.
void SetUpNcclEnvironment(bool shares_gpu);

// Rank 0 makes this text and gives it to the others. Its process must live until all have joined.
absl::StatusOr<std::string> NewNcclRendezvous(const RankLayout& layout);

// Every rank calls this once, before its pool is sized, with what NewCudaBackend() has made. It
// waits for the others without limit, and returns with every connection made and tried, so that
// steps allocate nothing. A later failure of NCCL is an error of the back end's Wait().
//
// Backend::Launch() may then wait for the other ranks' Launch() of the same batch, so they must be
// sent it first. Destroy the result after the back end, whose graphs refer to it.
absl::StatusOr<std::unique_ptr<Collectives>> JoinNcclCollectives(std::string_view rendezvous,
                                                                 const RankLayout& layout, int rank,
                                                                 Backend& backend);

}  // namespace baton
