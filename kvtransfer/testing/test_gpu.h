// Device memory for the tests of real NCCL and IPC. The other two functions need FindTestGpu() to
// succeed.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "backend/kv_store.h"

namespace baton::handoff {

// A name for the first visible GPU, or why there is none.
absl::StatusOr<std::string> FindTestGpu();

Staging NewGpuStaging(size_t bytes);

// Between any two kinds of memory. Returns when the copy has finished.
void CopyOnGpu(void* to, const void* from, size_t bytes);

}  // namespace baton::handoff
