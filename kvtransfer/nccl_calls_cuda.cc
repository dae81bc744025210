// Calls nothing newer than NCCL 2.28, so that a host's own library serves.
#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sys/statvfs.h>

#include <cstring>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "base/status.h"
#include "kvtransfer/cuda_status.h"
#include "kvtransfer/nccl_calls.h"

namespace baton {
namespace {

// Each channel takes buffers and a streaming multiprocessor away from the model.
constexpr int kMaxChannels = 8;

absl::Status Check(ncclResult_t result, std::string_view call) {
  if (result == ncclSuccess || result == ncclInProgress) return absl::OkStatus();
  const std::string_view detail = ncclGetLastError(nullptr);
  return absl::InternalError(
      absl::StrCat(call, ": ", ncclGetErrorString(result), detail.empty() ? "" : ": ", detail));
}

class CudaComm final : public NcclComm {
 public:
  explicit CudaComm(int rank) : rank_(rank) {}

  ~CudaComm() override {
    if (comm_ != nullptr) ncclCommAbort(comm_);
    if (stream_ == nullptr) return;
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
  }

  absl::Status Start(const ncclUniqueId& id) {
    // At the highest priority, a piece starts between two of the model's kernels.
    int lowest = 0;
    int highest = 0;
    RETURN_IF_ERROR(CheckCuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest),
                              "cudaDeviceGetStreamPriorityRange"));
    RETURN_IF_ERROR(
        CheckCuda(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, highest),
                  "cudaStreamCreateWithPriority"));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    config.minCTAs = 1;
    config.maxCTAs = kMaxChannels;
    return Check(ncclCommInitRankConfig(&comm_, 2, id, rank_, &config), "ncclCommInitRankConfig");
  }

  absl::Status Send(const std::byte* data, size_t bytes) override {
    return Check(ncclSend(data, bytes, ncclUint8, 1 - rank_, comm_, stream_), "ncclSend");
  }

  absl::Status Receive(std::byte* data, size_t bytes) override {
    return Check(ncclRecv(data, bytes, ncclUint8, 1 - rank_, comm_, stream_), "ncclRecv");
  }

  absl::StatusOr<bool> Settled() override {
    ncclResult_t state = ncclSuccess;
    RETURN_IF_ERROR(Check(ncclCommGetAsyncError(comm_, &state), "ncclCommGetAsyncError"));
    RETURN_IF_ERROR(Check(state, "the communicator failed"));
    return state == ncclSuccess;
  }

  absl::StatusOr<bool> StreamIdle() override {
    const cudaError_t state = cudaStreamQuery(stream_);
    if (state == cudaErrorNotReady) return false;
    RETURN_IF_ERROR(CheckCuda(state, "cudaStreamQuery"));
    return true;
  }

 private:
  const int rank_;
  cudaStream_t stream_ = nullptr;
  ncclComm_t comm_ = nullptr;
};

class CudaNccl final : public Nccl {
 public:
  size_t FreeSharedMemory() override {
    struct statvfs shm{};
    return statvfs("/dev/shm", &shm) == 0 ? shm.f_bavail * shm.f_frsize : 0;
  }

  absl::StatusOr<std::string> NewUniqueId() override {
    ncclUniqueId id;
    RETURN_IF_ERROR(Check(ncclGetUniqueId(&id), "ncclGetUniqueId"));
    return std::string(id.internal, sizeof id.internal);
  }

  absl::StatusOr<std::unique_ptr<NcclComm>> Join(const std::string& unique_id, int rank) override {
    ncclUniqueId id;
    if (unique_id.size() != sizeof id.internal) {
      return absl::InvalidArgumentError("the peer's rendezvous is not an NCCL unique id");
    }
    std::memcpy(id.internal, unique_id.data(), sizeof id.internal);
    RETURN_IF_ERROR(CheckCuda(cudaSetDevice(0), "cudaSetDevice"));
    auto comm = std::make_unique<CudaComm>(rank);
    RETURN_IF_ERROR(comm->Start(id));
    return comm;
  }
};

}  // namespace

Nccl* SystemNccl() {
  static absl::NoDestructor<CudaNccl> nccl;
  return nccl.get();
}

}  // namespace baton
