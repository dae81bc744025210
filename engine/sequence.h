// A request as the engine sees it: tokens, and the rules for the next one.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/batch.h"
#include "engine/block_pool.h"
#include "text/grammar/guide.h"

namespace baton {

enum class Finish : uint8_t { kNone, kStop, kLength };

struct SequenceSpec {
  std::vector<TokenId> tokens;  // The prompt, then any output so far.
  int prompt_tokens = 0;
  int max_length = 0;  // Of prompt and output together. More than tokens.size().
  std::vector<TokenId> stop_tokens;
  SamplingParams sampling;
  std::vector<std::pair<TokenId, float>> biases;  // Each token once.
  int min_length = 0;  // No stop token is sampled before this position, unless nothing else can be.
  std::optional<grammar::Guide> guide;  // After the output so far.
  BlockHash root_hash{};
  // The prompt's last `unscored` tokens, which are fewer than all, are yet to be scored.
  int unscored = 0;
  int score_alternatives = 0;
};

class Sequence {
 public:
  explicit Sequence(SequenceSpec spec);

  const std::vector<TokenId>& tokens() const { return spec_.tokens; }
  int length() const { return static_cast<int>(spec_.tokens.size()); }
  int max_length() const { return spec_.max_length; }

  // The only code that applies end-of-sequence, length and the grammar, whoever produced the token.
  Finish Append(TokenId token);

  // How many tokens at the start of `draft` keep to the grammar and leave it something to add.
  int CountPossible(std::span<const TokenId> draft) const;
  // Asks batch row `row` for the token that would follow if `draft`, which is possible, were
  // appended.
  SampleRow SampleAfter(std::span<const TokenId> draft, int row) const;
  // Whether SampleAfter() needs only the draft's length, and not its tokens.
  bool CanSampleBlind() const { return !HasPenalty(spec_.sampling) && !spec_.guide; }

  // The positions of the prompt tokens that are yet to be scored, as a first and an end.
  std::pair<int, int> unscored() const {
    return {spec_.prompt_tokens - spec_.unscored, spec_.prompt_tokens};
  }
  // Asks batch row `row`, which is at the position before, to score a token of the prompt.
  SampleRow Score(int position, int row) const;
  void MarkScored(int tokens) { spec_.unscored -= tokens; }
  // How many tokens may have their KV from elsewhere. The next one's logits are needed.
  int skippable() const { return (spec_.unscored > 0 ? unscored().first : length()) - 1; }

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
