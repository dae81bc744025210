// The rules of JSON's syntax. It keeps those that schemas can share.
//
// Whitespace cannot run away. After a colon there may be a space. Inside a bracket or after a comma
// there may be a space, or one line break and an indent.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/builder.h"
#include "text/grammar/speller.h"
#include "text/grammar/value_rules.h"

namespace baton::grammar {

// An array or an object: some entries in a fixed order, then a number of others that are alike.
struct Container {
  struct Entry {
    NodeId rule;
    bool may_be_skipped;
    bool may_be_last;
  };

  bool may_be_empty = true;
  std::vector<Entry> entries;
  NodeId other = Builder::kEnd;
  int min_others = 0;  // If there are any.
  int max_others = 0;
};

class JsonRules {
 public:
  static constexpr int kMaxIndent = 40;

  explicit JsonRules(Builder& builder);

  // Each returns a rule.
  NodeId Words(std::vector<std::string> words);
  NodeId Number(const NumberRules& rules);
  NodeId String(const StringRules& rules);
  NodeId String(const CharDfa& values);
  // An object's entry.
  NodeId Member(NodeId key, NodeId value);
  NodeId Member(std::string_view name, NodeId value);
  NodeId Array(const Container& container) { return Enclosed("[", container, "]"); }
  NodeId Object(const Container& container) { return Enclosed("{", container, "}"); }

 private:
  void AddValue(NodeId after_key, NodeId value);
  NodeId Enclosed(std::string_view open, const Container& container, std::string_view close);

  Builder& builder_;
  Speller plain_;
  Speller quoted_;
  NodeId space_;
  NodeId comma_;
  NodeId colon_;
  NodeId any_char_;
  std::map<NumberRules, NodeId> numbers_;
  std::map<StringRules, NodeId> strings_;
};

}  // namespace baton::grammar
