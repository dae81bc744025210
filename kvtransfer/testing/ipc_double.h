// CUDA IPC on the host's shared memory, with the habits of the real one: it works between
// processes, a mapping outlives its exporter, and a read after the unmapping is a crash.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "backend/kv_store.h"
#include "kvtransfer/ipc_calls.h"

namespace baton::handoff {

// Zeroed memory that an IpcDouble can export.
Staging NewSharableMemory(size_t bytes);

class IpcDouble final : public Ipc {
 public:
  enum class Fault : uint8_t { kNone, kExportFails, kMapFails, kReadFails };

  // The fault lasts until the next call.
  void Inject(Fault fault) { fault_ = fault; }

  int live_mappings() const { return live_mappings_; }

  absl::StatusOr<std::string> Export(const std::byte* allocation) override;
  absl::StatusOr<std::unique_ptr<IpcMapping>> Map(const std::string& handle) override;

 private:
  class Mapping;

  std::atomic<Fault> fault_ = Fault::kNone;
  std::atomic<int> live_mappings_ = 0;
};

}  // namespace baton::handoff
