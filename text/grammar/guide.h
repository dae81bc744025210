// Keeps one reply to a grammar, token by token.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/token_mask.h"
#include "text/grammar/match.h"
#include "text/grammar/vocabulary.h"

namespace baton::grammar {

// A vocabulary, and the masks that were lately worked out on it for any grammar. Thread-safe.
class MaskCache {
 public:
  MaskCache(Vocabulary vocabulary, size_t max_bytes);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  // As Vocabulary::Allow(), into an empty mask. No other grammar ever has `grammar_id`.
  void Allow(const Grammar& grammar, uint64_t grammar_id, const Match& match, TokenMask mask);

 private:
  using Masks = absl::flat_hash_map<std::pair<uint64_t, uint64_t>, std::vector<uint32_t>>;

  const Vocabulary vocabulary_;
  const size_t max_recent_;
  absl::Mutex mutex_;
  // A mask that is used moves to `recent_`. When that is full, the older ones are dropped.
  Masks recent_ ABSL_GUARDED_BY(mutex_);
  Masks older_ ABSL_GUARDED_BY(mutex_);
};

// An immutable value, cheap to copy and safe on any thread. It depends on the tokens so far alone,
// so any node can rebuild it from them.
class Guide {
 public:
  // Before the first token. `grammar` was compiled for the vocabulary's alphabet.
  Guide(Grammar grammar, std::shared_ptr<MaskCache> masks);

  // Nothing if the token cannot come.
  std::optional<Guide> After(TokenId token) const;

  // The text so far is a whole one.
  bool may_end() const { return match_->may_end(); }
  // And nothing can be added.
  bool is_over() const { return match_->is_over(); }

  // Adds to an empty mask the tokens that continue the text: at least one, unless is_over(). It can
  // take milliseconds.
  void Allow(TokenMask mask) const;

  // Whether another guide uses this one's grammar.
  bool is_shared() const { return shared_.use_count() > 1; }

 private:
  struct Shared {
    Grammar grammar;
    uint64_t id;
    std::shared_ptr<MaskCache> masks;
  };

  std::shared_ptr<const Shared> shared_;
  std::shared_ptr<const Match> match_;
};

}  // namespace baton::grammar
