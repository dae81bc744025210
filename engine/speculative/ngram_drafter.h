// Prompt lookup: finds the latest earlier place where the sequence's last few tokens stood, and
// proposes what followed there. Each token is indexed once, so a draft costs the same at any
// length.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "engine/speculative/drafter.h"

namespace baton {

class NgramDrafter final : public Drafter {
 public:
  // A longer match is preferred.
  NgramDrafter(int min_size, int max_size) : min_size_(min_size), max_size_(max_size) {}

  std::vector<TokenId> Propose(uint64_t sequence, std::span<const TokenId> tokens,
                               int limit) override;
  // Lengthens `draft`, which follows `tokens`, to `limit` if the two together end in a match.
  void Extend(uint64_t sequence, std::span<const TokenId> tokens, int limit,
              std::vector<TokenId>& draft);
  void Forget(uint64_t sequence) override { indexes_.erase(sequence); }

 private:
  struct Index {
    // From an n-gram's hash to the position after it. A collision only makes a wrong draft.
    absl::flat_hash_map<uint64_t, int> followers;
    int next_position = 0;
  };

  // Calls `visit` with the hash of each n-gram that ends `tokens`, shortest first.
  template <typename Visit>
  void ForEachNgram(std::span<const TokenId> tokens, const Visit& visit) const;

  const int min_size_;
  const int max_size_;
  absl::flat_hash_map<uint64_t, Index> indexes_;
};

}  // namespace baton
