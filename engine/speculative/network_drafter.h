// Proposes what a draft network guessed at the end of the step before.
#pragma once

#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "engine/speculative/config.h"
#include "engine/speculative/drafter.h"
#include "engine/speculative/ngram_drafter.h"

namespace baton {

class NetworkDrafter final : public Drafter {
 public:
  // `lookup`, if there is one, lengthens the guesses.
  explicit NetworkDrafter(std::unique_ptr<NgramDrafter> lookup) : lookup_(std::move(lookup)) {}

  std::vector<TokenId> Propose(uint64_t sequence, std::span<const TokenId> tokens,
                               int limit) override;
  void Remember(uint64_t sequence, int position, std::span<const TokenId> draft) override;
  void Forget(uint64_t sequence) override;

 private:
  struct Guess {
    int position = 0;
    std::vector<TokenId> tokens;
  };

  const std::unique_ptr<NgramDrafter> lookup_;
  absl::flat_hash_map<uint64_t, Guess> guesses_;
};

// The drafter of any resolved config. Null if it drafts nothing.
std::unique_ptr<Drafter> NewDrafter(const SpeculativeConfig& config);

}  // namespace baton
