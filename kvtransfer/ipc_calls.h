// The CUDA calls that the `ipc` transport makes, one method for each, so that everything above them
// runs in tests without a GPU.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace baton {

// Another process's allocation. It stays readable, and in use, after that process has died.
class IpcMapping {
 public:
  // cudaIpcCloseMemHandle(). Nothing may be reading from it.
  virtual ~IpcMapping() = default;

  virtual const std::byte* data() const = 0;
  // cudaMemcpyAsync() of its first bytes to device memory, and the wait for that.
  virtual absl::Status Read(std::byte* to, size_t bytes) = 0;
};

// Thread-safe.
class Ipc {
 public:
  virtual ~Ipc() = default;

  // cudaIpcGetMemHandle(), for the start of an allocation.
  virtual absl::StatusOr<std::string> Export(const std::byte* allocation) = 0;
  // cudaIpcOpenMemHandle(), in another process on the same GPU.
  virtual absl::StatusOr<std::unique_ptr<IpcMapping>> Map(const std::string& handle) = 0;
};

// The real calls, on the first visible GPU. Null in a build without CUDA.
Ipc* SystemIpc();

}  // namespace baton
