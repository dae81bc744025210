// Turns characters into a grammar's bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "text/grammar/builder.h"
#include "text/grammar/char_dfa.h"
#include "text/grammar/char_set.h"

namespace baton::grammar {

enum class Spelling : uint8_t {
  kUtf8,
  // As inside a JSON string. Where any character may come, so may any escape. Elsewhere a character
  // has one spelling, which is an escape only if it must be.
  kJson,
};

class Speller {
 public:
  Speller(Builder& builder, Spelling spelling) : builder_(builder), spelling_(spelling) {}

  // One character.
  void AddChars(NodeId from, const CharSet& chars, NodeId to);
  // A text that `dfa` accepts. Returns the node of each of its states.
  std::vector<NodeId> AddDfa(NodeId from, const CharDfa& dfa, NodeId to);

 private:
  // The rule of characters that each take several bytes.
  NodeId RuleOf(const CharSet& chars, bool any_escape);
  void AddUtf8(NodeId from, char32_t first, char32_t last, NodeId to);
  void AddAnyEscape(NodeId from, NodeId to);

  Builder& builder_;
  const Spelling spelling_;
  absl::flat_hash_map<std::pair<std::vector<CharSet::Range>, bool>, NodeId> rules_;
};

}  // namespace baton::grammar
