#include "engine/speculative/network_drafter.h"

#include <algorithm>

namespace baton {

std::vector<TokenId> NetworkDrafter::Propose(uint64_t sequence, std::span<const TokenId> tokens,
                                             int limit) {
  const auto it = guesses_.find(sequence);
  if (it == guesses_.end() || it->second.position != std::ssize(tokens)) return {};
  std::vector<TokenId> draft = it->second.tokens;
  draft.resize(std::min<size_t>(draft.size(), limit));
  if (lookup_ != nullptr) lookup_->Extend(sequence, tokens, limit, draft);
  return draft;
}

void NetworkDrafter::Remember(uint64_t sequence, int position, std::span<const TokenId> draft) {
  guesses_[sequence] = {position, {draft.begin(), draft.end()}};
}

void NetworkDrafter::Forget(uint64_t sequence) {
  guesses_.erase(sequence);
  if (lookup_ != nullptr) lookup_->Forget(sequence);
}

std::unique_ptr<Drafter> NewDrafter(const SpeculativeConfig& config) {
  if (config.num_speculative_tokens == 0) return nullptr;
  auto lookup = std::make_unique<NgramDrafter>(config.min_ngram_size, config.max_ngram_size);
  if (config.num_model_steps == 0) return lookup;
  return std::make_unique<NetworkDrafter>(config.with_ngram ? std::move(lookup) : nullptr);
}

}  // namespace baton
