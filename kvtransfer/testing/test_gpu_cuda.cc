#include <cuda_runtime_api.h>

#include "absl/log/check.h"
#include "kvtransfer/testing/test_gpu.h"

namespace baton::handoff {

absl::StatusOr<std::string> FindTestGpu() {
  cudaDeviceProp properties;
  const cudaError_t error = cudaGetDeviceProperties(&properties, 0);
  if (error != cudaSuccess) return absl::NotFoundError(cudaGetErrorString(error));
  return properties.name;
}

Staging NewGpuStaging(size_t bytes) {
  void* data = nullptr;
  CHECK_EQ(cudaMalloc(&data, bytes), cudaSuccess);
  return {static_cast<std::byte*>(data), [](std::byte* staging) { cudaFree(staging); }};
}

void CopyOnGpu(void* to, const void* from, size_t bytes) {
  CHECK_EQ(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), cudaSuccess);
  CHECK_EQ(cudaStreamSynchronize(cudaStreamPerThread), cudaSuccess);
}

}  // namespace baton::handoff
