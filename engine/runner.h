// What runs an engine's steps: one device, or a group of ranks. One thread at a time may call it.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "engine/engine_options.h"
#include "engine/speculative/draft_passes.h"

namespace baton {

class Runner {
 public:
  virtual ~Runner() = default;

  // The options with every choice made, so that none is 0. A batch holds at most
  // max_num_batched_tokens rows, max_num_seqs chunks, and MaxSamples() samples.
  virtual const EngineOptions& options() const = 0;
  virtual bool on_gpu() const = 0;
  // As DraftNetwork::is_head(), of a runner that has one.
  virtual bool drafter_is_head() const = 0;

  // As in Backend. A listener hears of a layer once every rank has it.
  virtual void Launch(const Batch& batch, LayerListener listener) = 0;
  virtual absl::StatusOr<std::vector<Sample>> Wait() = 0;

  // Runs the draft network, right after the Wait() that gave `samples` for `step`. `listener` hears
  // of the draft layers.
  absl::StatusOr<Drafts> Draft(const Batch& step, std::span<const Sample> samples,
                               const DraftOrder& order, LayerListener listener = nullptr);
};

}  // namespace baton
