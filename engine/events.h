// What the scheduler tells its owner.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "backend/sampling.h"
#include "engine/block_pool.h"
#include "engine/sequence.h"

namespace baton {

using SequenceId = uint64_t;

// Keeps a sequence's blocks from being reused, even after it finishes or is preempted.
using BlockPin = std::shared_ptr<const BlockLease>;

// The sequence has blocks for all its tokens. Comes again after a preemption.
struct Admitted {
  SequenceId id;
  int cached_tokens;
  BlockPin blocks;
};

// The KV of the sequence's first `tokens` tokens is written in the first `layers` layers.
struct LayersComputed {
  SequenceId id;
  int tokens;
  int layers;
};

// The logprobs of the prompt's tokens from `position` on. Each comes once, in order, and before any
// Produced.
struct Scored {
  SequenceId id;
  int position;
  std::vector<Sample> scores;
};

// The model agreed with the first `accepted` tokens of a draft. The tokens follow as Produced.
struct Verified {
  SequenceId id;
  int drafted;
  int accepted;
};

// Unless `finish` is kNone, this is the sequence's last event.
struct Produced {
  SequenceId id;
  int position;
  Sample sample;
  Finish finish;
  std::vector<TokenId> guess;  // A draft network's, at the tokens after this one.
};

// The sequence lost its blocks. It waits for new ones, and then the engine computes its KV.
struct Preempted {
  SequenceId id;
};

using EngineEvent = std::variant<Admitted, LayersComputed, Scored, Verified, Produced, Preempted>;

}  // namespace baton
