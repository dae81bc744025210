// One step's work as plain host data. A prompt chunk and a decode step differ only in row count.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "backend/sampling.h"
#include "base/token_mask.h"
#include "base/types.h"

namespace baton {

// Consecutive tokens of one sequence. Each row attends to every position up to its own.
struct Chunk {
  int first_row = 0;
  int num_rows = 0;
  int first_position = 0;
  std::vector<BlockId> blocks;  // Cover positions 0 to first_position + num_rows - 1.
};

// A row whose logits are wanted.
struct SampleRow {
  int row = 0;
  int position = 0;  // Of the token to sample: the row's own position + 1.
  SamplingParams params;
  std::vector<SeenToken> seen;  // Each once, in any order. Without penalties, only the biased.
  // Scores this token in place of choosing one.
  std::optional<TokenId> given_token;
  // If set, it adds to an empty mask the tokens that may be chosen: at least one. That can take
  // milliseconds, so the back end calls it, on any of its threads.
  std::function<void(TokenMask)> write_mask;
};

inline bool HasPenalty(const SamplingParams& params) {
  return params.repetition_penalty != 1 || params.presence_penalty != 0 ||
         params.frequency_penalty != 0;
}

// Notes one more `token` in the output.
inline void CountSeen(TokenId token, std::vector<SeenToken>& seen) {
  const auto it = std::ranges::find(seen, token, &SeenToken::token);
  int& count = (it == seen.end() ? seen.emplace_back(token, 0) : *it).count;
  count = std::max(count, 0) + 1;
}

// Which network a batch runs through. The drafter's passes follow the model's, and use only the
// drafter's layers of the pool.
enum class Pass : uint8_t {
  kModel,
  kFirstDraft,
  kNextDraft,  // Follows another of the drafter's passes, and shares its Wait().
};

// Stands, among a batch's tokens, for the one that the pass before gives as its sample `index`. The
// host need not have seen that token. Negative, and its own inverse.
constexpr int Carried(int index) { return ~index; }

struct Batch {
  std::vector<TokenId> tokens;  // [rows]: ids, or Carried().
  std::vector<Chunk> chunks;    // In row order, and covering every row.
  std::vector<SampleRow> samples;
  Pass pass = Pass::kModel;
};

}  // namespace baton
