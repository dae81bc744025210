#include <cuda_runtime_api.h>

#include <cstring>

#include "absl/base/no_destructor.h"
#include "base/status.h"
#include "kvtransfer/cuda_status.h"
#include "kvtransfer/ipc_calls.h"

namespace baton {
namespace {

class CudaMapping final : public IpcMapping {
 public:
  explicit CudaMapping(void* data) : data_(data) {}
  ~CudaMapping() override { cudaIpcCloseMemHandle(data_); }

  const std::byte* data() const override { return static_cast<const std::byte*>(data_); }

  absl::Status Read(std::byte* to, size_t bytes) override {
    RETURN_IF_ERROR(
        CheckCuda(cudaMemcpyAsync(to, data_, bytes, cudaMemcpyDeviceToDevice, cudaStreamPerThread),
                  "cudaMemcpyAsync"));
    return CheckCuda(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  }

 private:
  void* const data_;
};

class CudaIpc final : public Ipc {
 public:
  absl::StatusOr<std::string> Export(const std::byte* allocation) override {
    RETURN_IF_ERROR(CheckCuda(cudaSetDevice(0), "cudaSetDevice"));
    cudaIpcMemHandle_t handle;
    RETURN_IF_ERROR(CheckCuda(cudaIpcGetMemHandle(&handle, const_cast<std::byte*>(allocation)),
                              "cudaIpcGetMemHandle"));
    return std::string(handle.reserved, sizeof handle.reserved);
  }

  absl::StatusOr<std::unique_ptr<IpcMapping>> Map(const std::string& bytes) override {
    cudaIpcMemHandle_t handle;
    if (bytes.size() != sizeof handle.reserved) {
      return absl::InvalidArgumentError("the peer's rendezvous holds no CUDA IPC handle");
    }
    std::memcpy(handle.reserved, bytes.data(), sizeof handle.reserved);
    RETURN_IF_ERROR(CheckCuda(cudaSetDevice(0), "cudaSetDevice"));
    void* data = nullptr;
    RETURN_IF_ERROR(CheckCuda(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess),
                              "cudaIpcOpenMemHandle"));
    return std::make_unique<CudaMapping>(data);
  }
};

}  // namespace

Ipc* SystemIpc() {
  static absl::NoDestructor<CudaIpc> ipc;
  return ipc.get();
}

}  // namespace baton
