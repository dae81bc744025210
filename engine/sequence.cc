#include "engine/sequence.h"

#include <algorithm>
#include <utility>

namespace baton {

Sequence::Sequence(SequenceSpec spec) : spec_(std::move(spec)) {
  for (const auto& [token, bias] : spec_.biases)
    seen_[token] = {token, SeenToken::kOnlyBiased, bias};
  for (int i = 0; i < length(); ++i) See(spec_.tokens[i], i >= spec_.prompt_tokens);
}

Finish Sequence::Append(TokenId token) {
  spec_.tokens.push_back(token);
  See(token, true);
  if (std::ranges::count(spec_.stop_tokens, token) > 0) return Finish::kStop;
  return length() >= spec_.max_length ? Finish::kLength : Finish::kNone;
}

SampleRow Sequence::SampleAfter(std::span<const TokenId> draft, int row) const {
  const int position = length() + static_cast<int>(draft.size());
  SampleRow sample{.row = row, .position = position, .params = spec_.sampling};
  sample.seen.reserve(seen_.size());
  for (const auto& [token, seen] : seen_) sample.seen.push_back(seen);
  if (!HasPenalty(spec_.sampling)) return sample;
  for (const TokenId token : draft) CountSeen(token, sample.seen);
  return sample;
}

std::span<const BlockHash> Sequence::Hashes(int num_tokens, int block_size) {
  const size_t count = num_tokens / block_size;
  while (hashes_.size() < count) {
    const auto block = std::span(spec_.tokens).subspan(hashes_.size() * block_size, block_size);
    hashes_.push_back(HashBlock(hashes_.empty() ? BlockHash{} : hashes_.back(), block));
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
