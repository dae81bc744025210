// A request as the engine sees it: tokens, and the rules for the next one.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/batch.h"
#include "engine/block_pool.h"

namespace baton {

enum class Finish : uint8_t { kNone, kStop, kLength };

struct SequenceSpec {
  std::vector<TokenId> tokens;  // The prompt, then any output so far.
  int prompt_tokens = 0;
  int max_length = 0;  // Of prompt and output together. More than tokens.size().
  std::vector<TokenId> stop_tokens;
  SamplingParams sampling;
  std::vector<std::pair<TokenId, float>> biases;  // Each token once.
};

class Sequence {
 public:
  explicit Sequence(SequenceSpec spec);

  const std::vector<TokenId>& tokens() const { return spec_.tokens; }
  int length() const { return static_cast<int>(spec_.tokens.size()); }
  int max_length() const { return spec_.max_length; }

  // The only code that applies end-of-sequence and length, whoever produced the token.
  Finish Append(TokenId token);

  // Asks batch row `row` for the token that would follow if `draft` were appended.
  SampleRow SampleAfter(std::span<const TokenId> draft, int row) const;
  // Whether SampleAfter() needs only the draft's length, and not its tokens.
  bool CanSampleBlind() const { return !HasPenalty(spec_.sampling); }

  // The hashes of the whole blocks among the first `num_tokens` tokens.
  std::span<const BlockHash> Hashes(int num_tokens, int block_size);

 private:
  void See(TokenId token, bool is_output);

  SequenceSpec spec_;
  std::vector<BlockHash> hashes_;
  // The biased tokens, and those of the sequence that a penalty needs.
  absl::flat_hash_map<TokenId, SeenToken> seen_;
};

}  // namespace baton
