// Byte-pair encoding: the stage that turns one word into tokens.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "base/types.h"

namespace baton {

class Bpe {
 public:
  using Vocabulary = absl::flat_hash_map<std::string, TokenId>;

  struct Options {
    bool ignore_merges = false;  // A word that is in the vocabulary is taken whole.
    // A character that the vocabulary lacks becomes the tokens of its bytes, such as "<0x0A>".
    bool byte_fallback = false;
    // Stands for a character that has no other tokens. Without it, such characters are dropped.
    std::optional<TokenId> unknown;
    bool fuse_unknown = false;  // One `unknown` stands for a whole run.
  };

  Bpe() = default;
  Bpe(Vocabulary vocabulary, Options options);

  // Earlier merges apply first. Both halves and their join must be in the vocabulary.
  absl::Status AddMerge(std::string_view left, std::string_view right);

  // After the last AddMerge(): no word or merge gives one of these tokens from now on.
  void Withhold(absl::flat_hash_set<TokenId> ids);

  // Appends the word's tokens to `ids`. Thread-safe. A long word is merged in parts, cut between
  // characters that no merge joins.
  // False, perhaps before the word's end, if that makes more than `max_ids`.
  bool Encode(std::string_view word, int64_t max_ids, std::vector<TokenId>& ids) const;

  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  struct Merge {
    int rank;
    TokenId result;
  };
  class Merger;

  static constexpr TokenId kNoToken = -1;

  bool HasFallback(std::string_view character) const;

  Vocabulary vocabulary_;
  absl::flat_hash_map<char32_t, TokenId> characters_;  // The tokens of one character.
  absl::flat_hash_map<std::pair<TokenId, TokenId>, Merge> merges_;
  // For each merge, the last character of its left half and the first of its right.
  absl::flat_hash_set<std::pair<char32_t, char32_t>> joined_characters_;
  std::array<TokenId, 256> byte_tokens_{};  // Only with byte fallback. kNoToken where one lacks.
  absl::flat_hash_set<TokenId> withheld_;
  int64_t longest_token_ = 1;  // In bytes of spelling, so at least its number of symbols.
  int next_rank_ = 0;
  Options options_;
};

}  // namespace baton
