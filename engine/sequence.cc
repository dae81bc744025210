#include "engine/sequence.h"

#include <algorithm>
#include <utility>

namespace baton {
namespace {

// The tokens that may come at one position. It is a copy, because it is used on another thread.
struct MaskWriter {
  void operator()(TokenMask mask) const {
    std::optional<grammar::Guide> here = guide;
    for (const TokenId token : draft) here = here->After(token);
    const auto allow_text = [&] { here ? here->Allow(mask) : mask.AllowAll(); };
    allow_text();
    const bool may_stop = is_long_enough && (!here || here->may_end());
    for (const TokenId token : stop_tokens) {
      if (token >= 0 && token < mask.vocab_size()) may_stop ? mask.Allow(token) : mask.Bar(token);
    }
    // Every token that continues the text is a stop token, so the reply has to end with one.
    if (mask.empty()) allow_text();
  }

  std::optional<grammar::Guide> guide;
  std::vector<TokenId> draft;  // What follows `guide`, if there is one.
  std::vector<TokenId> stop_tokens;
  bool is_long_enough;
};

}  // namespace

Sequence::Sequence(SequenceSpec spec) : spec_(std::move(spec)) {
  for (const auto& [token, bias] : spec_.biases)
    seen_[token] = {token, SeenToken::kOnlyBiased, bias};
  for (int i = 0; i < length(); ++i) See(spec_.tokens[i], i >= spec_.prompt_tokens);
}

Finish Sequence::Append(TokenId token) {
  spec_.tokens.push_back(token);
  See(token, true);
  if (std::ranges::count(spec_.stop_tokens, token) > 0) return Finish::kStop;
  if (spec_.guide) {
    spec_.guide = spec_.guide->After(token);
    // Only a faulty peer leaves the grammar. The reply must not then pass for a whole one.
    if (!spec_.guide) return Finish::kLength;
    if (spec_.guide->is_over()) return Finish::kStop;
  }
  return length() >= spec_.max_length ? Finish::kLength : Finish::kNone;
}

int Sequence::CountPossible(std::span<const TokenId> draft) const {
  std::optional<grammar::Guide> guide = spec_.guide;
  for (int i = 0; guide && i < std::ssize(draft); ++i) {
    guide = guide->After(draft[i]);
    if (!guide || guide->is_over()) return i;
  }
  return static_cast<int>(draft.size());
}

SampleRow Sequence::SampleAfter(std::span<const TokenId> draft, int row) const {
  const int position = length() + static_cast<int>(draft.size());
  SampleRow sample{.row = row, .position = position, .params = spec_.sampling};
  if (const bool is_long_enough = position >= spec_.min_length; spec_.guide) {
    sample.write_mask =
        MaskWriter{spec_.guide, {draft.begin(), draft.end()}, spec_.stop_tokens, is_long_enough};
  } else if (!is_long_enough && !spec_.stop_tokens.empty()) {
    sample.write_mask = MaskWriter{.stop_tokens = spec_.stop_tokens, .is_long_enough = false};
  }
  sample.seen.reserve(seen_.size());
  for (const auto& [token, seen] : seen_) sample.seen.push_back(seen);
  if (!HasPenalty(spec_.sampling)) return sample;
  for (const TokenId token : draft) CountSeen(token, sample.seen);
  return sample;
}

SampleRow Sequence::Score(int position, int row) const {
  return {.row = row,
          .position = position,
          .params = {.logprobs = true, .top_logprobs = spec_.score_alternatives},
          .given_token = spec_.tokens[position]};
}

std::span<const BlockHash> Sequence::Hashes(int num_tokens, int block_size) {
  const size_t count = num_tokens / block_size;
  while (hashes_.size() < count) {
    const auto block = std::span(spec_.tokens).subspan(hashes_.size() * block_size, block_size);
    hashes_.push_back(HashBlock(hashes_.empty() ? spec_.root_hash : hashes_.back(), block));
  }
  return std::span(hashes_).first(count);
}

void Sequence::See(TokenId token, bool is_output) {
  const SamplingParams& params = spec_.sampling;
  if (is_output ? HasPenalty(params) : params.repetition_penalty != 1) {
    int& count = seen_.try_emplace(token, SeenToken{token, 0}).first->second.count;
    count = std::max(count, 0) + (is_output ? 1 : 0);
  }
}

}  // namespace baton
