// Tells from a board when a rank has frozen or stalled. It has no thread or clock.
//
// Time is counted in ticks, so that a watcher that was itself held up, as by Ctrl-Z, blames nobody.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "ranks/board.h"

namespace baton {

class Vigil {
 public:
  // Between two calls here, and between two beats of a rank.
  static constexpr Duration kTick = std::chrono::milliseconds(100);
  static constexpr Duration kSilenceLimit = std::chrono::seconds(5);
  // Until a rank's first beat, since a program may load slowly.
  static constexpr Duration kStartLimit = std::chrono::seconds(60);
  // For all to join. Where GPUs cannot reach each other, NCCL hangs and reports nothing.
  static constexpr Duration kJoinLimit = std::chrono::minutes(5);

  explicit Vigil(Board board);

  // An error, which names the rank, once its beats have stopped.
  absl::Status CheckAlive(int rank);
  // An error once the ranks are late to join.
  absl::Status CheckJoined();
  // An error, which names any ranks that are furthest behind, once a step has been under way for
  // `limit` and none has advanced. A frozen rank fails the other check first.
  absl::Status CheckProgress(bool in_step, Duration limit);

 private:
  struct Count {
    // Takes the value at this tick, and returns for how long it has stood.
    Duration Update(uint64_t now);

    uint64_t value = 0;
    Duration age{};
  };

  const Board board_;
  std::vector<Count> beats_;  // [ranks]
  Count progress_;            // Of all together.
  Duration joining_{};
};

}  // namespace baton
