// Plans the passes of a draft network that follow one step of the model. Plain index arithmetic.
#pragma once

#include <span>
#include <vector>

#include "backend/batch.h"

namespace baton {

// What the scheduler wants of the network. It does not run if `passes` is 0.
struct DraftOrder {
  // For one chunk of the step.
  struct Item {
    int samples = 0;         // Its SampleRows in the step.
    TokenId next_token = 0;  // If it has none: the prompt's token after the chunk.
    int end =
        0;  // Drafts stay below this position. The chunk's blocks hold the slots below end - 1.
    int scores = 0;  // SampleRows before those, which score the prompt.
  };

  int passes = 0;
  std::vector<Item> items;
};

// For each chunk of the step: guesses at what follows the last token that the step yields.
using Drafts = std::vector<std::vector<TokenId>>;

// How many tokens at the start of `draft` are the model's own samples.
int CountAccepted(std::span<const TokenId> draft, std::span<const Sample> samples);

class DraftPasses {
 public:
  // `samples` are the model's for `step`. See DraftNetwork::is_head().
  DraftPasses(const Batch& step, std::span<const Sample> samples, const DraftOrder& order,
              bool is_head);

  // To be launched in turn. They write no slot before their chunk's first, so no shared block.
  const std::vector<Batch>& batches() const { return batches_; }

  // `samples` are those of all batches().
  Drafts Collect(std::span<const Sample> samples) const;

 private:
  // A chunk that gets a draft.
  struct Stream {
    int chunk;
    int depth;
    int slot;  // The position of the row that yields its first token.
    SampleRow sample;
  };

  void AddNextPass(const Batch& step);

  int num_chunks_;
  std::vector<Stream> streams_;  // The deepest first, so that each pass continues the first few.
  std::vector<Batch> batches_;
};

}  // namespace baton
