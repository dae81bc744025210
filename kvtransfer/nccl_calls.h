// The NCCL and CUDA calls that a link makes, one method for each, so that everything above them
// runs in tests without a GPU.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace baton {

// One rank of a non-blocking two-rank communicator, with a CUDA stream of its own. For one thread.
class NcclComm {
 public:
  // ncclCommAbort(), then waits for the stream. It can hang.
  virtual ~NcclComm() = default;

  // ncclSend() and ncclRecv(), only while Settled(). The two ranks' calls match by order alone.
  virtual absl::Status Send(const std::byte* data, size_t bytes) = 0;
  virtual absl::Status Receive(std::byte* data, size_t bytes) = 0;

  // ncclCommGetAsyncError(): false while set-up, or the launch of the last call, is in progress.
  virtual absl::StatusOr<bool> Settled() = 0;
  // cudaStreamQuery(): whether all that was launched has finished.
  virtual absl::StatusOr<bool> StreamIdle() = 0;
};

// Thread-safe.
class Nccl {
 public:
  virtual ~Nccl() = default;

  // statvfs() of /dev/shm, in bytes. NCCL keeps buffers there for a peer on the same host.
  virtual size_t FreeSharedMemory() = 0;
  // ncclGetUniqueId()
  virtual absl::StatusOr<std::string> NewUniqueId() = 0;
  // ncclCommInitRankConfig(), which does not wait for the other rank.
  virtual absl::StatusOr<std::unique_ptr<NcclComm>> Join(const std::string& unique_id,
                                                         int rank) = 0;
};

// The real library, on the first visible GPU. Null in a build without CUDA.
Nccl* SystemNccl();

}  // namespace baton
