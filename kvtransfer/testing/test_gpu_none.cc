#include "absl/log/log.h"
#include "kvtransfer/testing/test_gpu.h"

namespace baton::handoff {

absl::StatusOr<std::string> FindTestGpu() { return absl::NotFoundError("this build has no CUDA"); }

Staging NewGpuStaging(size_t /*bytes*/) { LOG(FATAL) << FindTestGpu().status(); }

void CopyOnGpu(void* /*to*/, const void* /*from*/, size_t /*bytes*/) {
  LOG(FATAL) << FindTestGpu().status();
}

}  // namespace baton::handoff
