#include "kvtransfer/link_options.h"

#include "absl/strings/str_cat.h"

namespace baton {
namespace {

// What one rank took on an H100 with NCCL's default channels, rounded up. Links use fewer.
constexpr size_t kCommunicatorBytes = size_t{480} << 20;

}  // namespace

absl::Status CheckTransport(TransportChoice choice, bool on_gpu, int ranks) {
  if (choice == TransportChoice::kAuto || choice == TransportChoice::kGrpc) return absl::OkStatus();
  if (choice == TransportChoice::kIpc && ranks > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("--kv-transport ipc needs a single rank, and this node has ", ranks));
  }
  const std::string need = absl::StrCat(
      "--kv-transport ", choice == TransportChoice::kIpc ? "ipc" : "nccl", " needs a GPU");
  if (SystemNccl() == nullptr) {
    return absl::InvalidArgumentError(need + " and a build with CUDA (./dev build --cuda)");
  }
  if (!on_gpu) return absl::InvalidArgumentError(need + ", and this node uses the CPU");
  return absl::OkStatus();
}

size_t LinkDeviceBytes(TransportChoice choice) {
  if (choice == TransportChoice::kGrpc) return 0;  // Its staging is host memory.
  const LinkLimits limits;
  // A slot for each trial, if a few links are set up at once.
  if (choice == TransportChoice::kIpc) return limits.slots * limits.slot_bytes;
  return limits.max_nccl_links * (kCommunicatorBytes + limits.slots * limits.slot_bytes);
}

}  // namespace baton
