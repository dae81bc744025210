// Guesses a sequence's next tokens. The model checks every guess, so a drafter can change only
// speed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/types.h"

namespace baton {

class Drafter {
 public:
  virtual ~Drafter() = default;

  // At most `limit` tokens of the vocabulary. From one call to the next, a sequence only grows.
  virtual std::vector<TokenId> Propose(uint64_t sequence, std::span<const TokenId> tokens,
                                       int limit) = 0;

  // A draft network's guess at the tokens from `position` on, made here or on a prefill node.
  virtual void Remember(uint64_t /*sequence*/, int /*position*/,
                        std::span<const TokenId> /*draft*/) {}

  // The sequence has ended. It may never have been proposed for.
  virtual void Forget(uint64_t sequence) = 0;
};

}  // namespace baton
