// Memory in which each rank of a node shows the others that it lives. Neither side can block the
// other, so it can be read whatever state a rank is in.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ranks/descriptor.h"

namespace baton {

// Only its own rank writes to it.
class alignas(64) BoardEntry {
 public:
  // From a thread that does nothing else.
  void Beat() { ++beats_; }
  uint64_t beats() const { return beats_; }

  // Once its device is open and its collectives work.
  void Join() { joined_ = true; }
  bool joined() const { return joined_; }

  // All ranks call this at the same points of their steps, so the one that holds up the others has
  // the lowest count. On a GPU they count what they queue, and may all be level.
  void Advance() { ++progress_; }
  uint64_t progress() const { return progress_; }

  // The rank's last words, which may be cut short. Only once.
  void Fail(std::string_view reason);
  std::optional<std::string> failure() const;

 private:
  std::atomic<uint64_t> beats_;
  std::atomic<uint64_t> progress_;
  std::atomic<bool> joined_;
  std::atomic<bool> failed_;
  char failure_[4000];
};

// Copies share the memory, which stays until the last is gone.
class Board {
 public:
  // The memory has no name, and is closed on exec.
  static absl::StatusOr<Descriptor> NewMemory(int ranks);
  static absl::StatusOr<Board> Map(int memory, int ranks);

  int size() const { return size_; }
  BoardEntry& operator[](int rank) const { return entries_.get()[rank]; }

 private:
  std::shared_ptr<BoardEntry> entries_;  // [size]
  int size_ = 0;
};

}  // namespace baton
