// The steps of a group as messages. Rank 0 makes them, and every rank, itself included, runs them.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/runner.h"
#include "ranks/board.h"

namespace baton {

// Only rank 0 has the grammars, so this makes the batch's masks.
std::string LaunchMessage(const Batch& batch, bool has_listener, int vocab_size);
// No launch is empty.
inline constexpr std::string_view kWaitMessage;
// The answer to that. Equal only for samples with the same bits.
std::string SamplesMessage(std::span<const Sample> samples);

// Keeps each batch for as long as its runner needs it.
class SharedSteps {
 public:
  // Both outlive it. `entry` advances as each call begins and ends.
  SharedSteps(Runner& runner, BoardEntry& entry) : runner_(runner), entry_(entry) {}

  // `listener` is not empty, and is used if the message asks for one.
  void Launch(std::string_view message, LayerListener listener);
  absl::StatusOr<std::vector<Sample>> Wait();

 private:
  Runner& runner_;
  BoardEntry& entry_;
  std::deque<Batch> batches_;
};

}  // namespace baton
