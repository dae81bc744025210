#include "engine/speculative/ngram_drafter.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace baton {

template <typename Visit>
void NgramDrafter::ForEachNgram(std::span<const TokenId> tokens, const Visit& visit) const {
  uint64_t hash = 0;
  for (int size = 1; size <= std::min<int>(max_size_, tokens.size()); ++size) {
    hash = absl::HashOf(hash, tokens[tokens.size() - size]);
    if (size >= min_size_) visit(hash);
  }
}

std::vector<TokenId> NgramDrafter::Propose(uint64_t sequence, std::span<const TokenId> tokens,
                                           int limit) {
  std::vector<TokenId> draft;
  Extend(sequence, tokens, limit, draft);
  return draft;
}

void NgramDrafter::Extend(uint64_t sequence, std::span<const TokenId> tokens, int limit,
                          std::vector<TokenId>& draft) {
  Index& index = indexes_[sequence];
  const int length = static_cast<int>(tokens.size());
  for (int& position = index.next_position; position < length; ++position) {
    ForEachNgram(tokens.first(position), [&](uint64_t hash) { index.followers[hash] = position; });
  }
  std::vector<TokenId> tail(tokens.end() - std::min(length, max_size_), tokens.end());
  tail.insert(tail.end(), draft.begin(), draft.end());
  int source = length;
  ForEachNgram(tail, [&](uint64_t hash) {
    if (const auto it = index.followers.find(hash); it != index.followers.end())
      source = it->second;
  });
  if (source == length) return;
  // A match near the end means that the text repeats, so the copy runs on into the draft.
  for (; std::ssize(draft) < limit; ++source) {
    draft.push_back(source < length ? tokens[source] : draft[source - length]);
  }
}

}  // namespace baton
