// NCCL between the ranks of one node, behind a header that needs no CUDA. emulator/communicator.cc
// stands in for it in tests.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu {

// Device memory that goes to one member of a group, and room for what comes from it.
struct Swap {
  int member = 0;  // May be this one.
  const void* from = nullptr;
  void* to = nullptr;
};

// One member of a group.
class Communicator {
 public:
  static constexpr size_t kIdBytes = 128;

  // Names a new group, which must be joined while this process lives.
  static absl::StatusOr<std::string> NewId();
  // Waits for the other members.
  static absl::StatusOr<std::unique_ptr<Communicator>> Join(std::string_view id, int size,
                                                            int member);
  ~Communicator();

  // Enqueues the swaps, of `bytes` each way, as one kernel that waits for the other members' same
  // call. The first swap with a member connects to it, which allocates and waits. No later one
  // does, whatever its size.
  absl::Status Exchange(std::span<const Swap> swaps, size_t bytes, StreamRef stream);

  // An error if a connection has failed, and so a finished exchange may have moved nothing.
  absl::Status Health() const;

 private:
  struct State;
  explicit Communicator(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace baton::gpu
