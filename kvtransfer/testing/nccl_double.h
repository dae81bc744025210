// NCCL inside one process, with the habits that make the real one hard to use: calls match by
// order alone, a call reaches its stream only after polling, a short receive appears to succeed, a
// long one hangs, and a lost peer may cause no error.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "kvtransfer/nccl_calls.h"

namespace baton::handoff {

class NcclDouble final : public Nccl {
 public:
  enum class Fault : uint8_t {
    kNone,
    kNoUniqueId,
    kSetUpFails,
    kSetUpHangs,
    kMovesFail,
    kMovesHang,
    kAbortHangs,
  };

  // The fault lasts until the next call. It hits every communicator, or the one made n-th alone.
  void Inject(Fault fault, std::optional<int> only = std::nullopt);

  int live_ranks() const { return live_ranks_; }

  size_t FreeSharedMemory() override { return free_shared_memory; }
  absl::StatusOr<std::string> NewUniqueId() override;
  absl::StatusOr<std::unique_ptr<NcclComm>> Join(const std::string& unique_id, int rank) override;

  std::atomic<size_t> free_shared_memory = size_t{1} << 30;

 private:
  class Comm;

  // One communicator.
  struct Pair {
    int index = 0;
    int joined = 0;
    // What is in each rank's stream.
    std::optional<std::span<const std::byte>> send;
    std::optional<std::span<std::byte>> receive;
  };

  bool Suffers(const Pair& pair, Fault fault) const {
    return fault_ == fault && only_.value_or(pair.index) == pair.index;
  }

  std::mutex mutex_;
  std::map<std::string, Pair> pairs_;
  Fault fault_ = Fault::kNone;
  std::optional<int> only_;
  std::atomic<int> live_ranks_ = 0;
};

}  // namespace baton::handoff
