// A model's tokens, arranged to find all that a grammar allows next. Immutable and thread-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/token_mask.h"
#include "base/types.h"
#include "text/grammar/builder.h"
#include "text/grammar/match.h"

namespace baton::grammar {

class Vocabulary {
 public:
  struct Token {
    std::string bytes;     // Empty for an id that stands for nothing, which is never allowed.
    bool special = false;  // It matches a grammar's marker of its spelling, and no other text.
  };

  // One for each of the model's logits.
  explicit Vocabulary(std::vector<Token> tokens);

  int size() const { return static_cast<int>(tokens_.size()); }
  // The bytes of the longest ordinary token.
  int longest() const { return longest_; }
  // The bytes that are ordinary tokens by themselves.
  const Alphabet& alphabet() const { return alphabet_; }

  // The match after `token`. It has left the grammar if the token cannot come, which includes one
  // of several bytes that would take more than about a millisecond.
  Match After(const Grammar& grammar, const Match& match, TokenId token) const;

  // Adds the tokens that can come. If the grammar was compiled for alphabet() and the match is not
  // over, there is at least one. The work is bounded: where a grammar is so ambiguous that it would
  // take more, some tokens of several bytes are left out, and always the same.
  void Allow(const Grammar& grammar, const Match& match, TokenMask mask) const;

 private:
  // The ordinary tokens as a trie, with each node before those below it.
  struct TrieNode {
    TokenId token;  // -1 if none ends here.
    int end;        // Of the nodes below.
    uint16_t depth;
    uint8_t byte;
  };

  void AllowLongTokens(const Match& match, TokenMask mask) const;

  std::vector<Token> tokens_;
  std::vector<TrieNode> trie_;
  std::vector<TokenId> one_byte_tokens_;
  int longest_ = 0;
  Alphabet alphabet_;
  absl::flat_hash_map<std::string, TokenId> special_tokens_;
};

}  // namespace baton::grammar
