// Deterministic automata over characters. Patterns, formats, lengths and numeric bounds each become
// one, and a value that has several of them gets their intersection.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "text/grammar/budget.h"

namespace baton::grammar {

struct CharDfa {
  struct Edge {
    char32_t first;
    char32_t last;
    int to;
  };
  struct State {
    // Each call covers later characters than the one before.
    void Add(char32_t first, char32_t last, int to);

    bool accepts = false;
    std::vector<Edge> edges;
  };

  // `text` is UTF-8.
  bool Matches(std::string_view text) const;

  std::vector<State> states{1};  // The first is the start.
};

// The automaton whose states are the keys that `start` leads to. expand(key, state, id_of) fills in
// a key's state, where id_of(another key) gives an edge's target.
template <typename Key, typename Expand>
CharDfa Explore(const Key& start, Budget& budget, Expand expand) {
  constexpr int kStateUnits = 16;
  std::vector<Key> keys = {start};
  absl::flat_hash_map<Key, int> ids = {{start, 0}};
  const auto id_of = [&](const Key& key) {
    const auto [it, is_new] = ids.try_emplace(key, static_cast<int>(keys.size()));
    if (is_new) keys.push_back(key);
    budget.Spend(is_new ? kStateUnits : 1);
    return it->second;
  };
  std::vector<CharDfa::State> states;
  while (states.size() < keys.size()) {
    const Key key = std::move(keys[states.size()]);
    expand(key, states.emplace_back(), id_of);
    if (!budget.ok()) return {};
  }
  return {std::move(states)};
}

// `words` are UTF-8.
CharDfa DfaOfWords(std::vector<std::string> words, Budget& budget);
// Any text of `min` to `max` characters.
CharDfa DfaOfLength(int min, int max, Budget& budget);
// Any text that ends with its first `marker`, which is UTF-8.
CharDfa DfaUntil(std::string_view marker, Budget& budget);

CharDfa Intersect(const CharDfa& a, const CharDfa& b, Budget& budget);
CharDfa Complement(const CharDfa& dfa);

}  // namespace baton::grammar
