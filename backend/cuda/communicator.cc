// Calls nothing newer than NCCL 2.28, so that a host's own library serves.
#include "backend/cuda/communicator.h"

#include <nccl.h>

#include <cstring>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton::gpu {
namespace {

// A waiting NCCL kernel keeps its multiprocessors. With this many, those of the KV links always
// find others, so that neither waits for the other to end.
constexpr int kMaxThreadBlocks = 16;

absl::Status Check(ncclResult_t result, std::string_view doing) {
  if (result == ncclSuccess) return absl::OkStatus();
  const std::string_view detail = ncclGetLastError(nullptr);
  return absl::InternalError(absl::StrCat("NCCL failed ", doing, ": ", ncclGetErrorString(result),
                                          detail.empty() ? "" : ": ", detail));
}

}  // namespace

struct Communicator::State {
  ncclComm_t comm;
};

absl::StatusOr<std::string> Communicator::NewId() {
  static_assert(sizeof(ncclUniqueId) == kIdBytes);
  ncclUniqueId id;
  RETURN_IF_ERROR(Check(ncclGetUniqueId(&id), "to open a rendezvous"));
  return std::string(id.internal, kIdBytes);
}

absl::StatusOr<std::unique_ptr<Communicator>> Communicator::Join(std::string_view id, int size,
                                                                 int member) {
  CHECK_EQ(id.size(), kIdBytes);
  ncclUniqueId unique_id;
  std::memcpy(unique_id.internal, id.data(), id.size());
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  // Otherwise a call may return before its kernel is in the stream.
  config.blocking = 1;
  config.minCTAs = 1;
  config.maxCTAs = kMaxThreadBlocks;
  ncclComm_t comm = nullptr;
  RETURN_IF_ERROR(Check(ncclCommInitRankConfig(&comm, size, unique_id, member, &config),
                        "to join the other ranks"));
  return std::unique_ptr<Communicator>(new Communicator(std::make_unique<State>(comm)));
}

Communicator::Communicator(std::unique_ptr<State> state) : state_(std::move(state)) {}

// Unlike ncclCommDestroy(), this needs nothing of the other members, which may be gone.
Communicator::~Communicator() { ncclCommAbort(state_->comm); }

absl::Status Communicator::Exchange(std::span<const Swap> swaps, size_t bytes, StreamRef stream) {
  constexpr std::string_view kDoing = "to exchange with the other ranks";
  RETURN_IF_ERROR(Check(ncclGroupStart(), kDoing));
  absl::Status status;
  for (const auto& [member, from, to] : swaps) {
    status.Update(Check(ncclSend(from, bytes, ncclUint8, member, state_->comm, stream), kDoing));
    status.Update(Check(ncclRecv(to, bytes, ncclUint8, member, state_->comm, stream), kDoing));
  }
  status.Update(Check(ncclGroupEnd(), kDoing));
  return status;
}

absl::Status Communicator::Health() const {
  ncclResult_t state = ncclSuccess;
  RETURN_IF_ERROR(Check(ncclCommGetAsyncError(state_->comm, &state), "to report its state"));
  return Check(state, "between the ranks");
}

}  // namespace baton::gpu
