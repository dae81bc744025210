#include "text/grammar/char_dfa.h"

#include <algorithm>
#include <map>

#include "text/grammar/char_set.h"
#include "text/utf8.h"

namespace baton::grammar {
namespace {

// `state` with an edge to `otherwise` for each character that had none.
CharDfa::State Completed(const CharDfa::State& state, int otherwise) {
  CharDfa::State completed{.accepts = state.accepts};
  char32_t next = 0;
  for (const CharDfa::Edge& edge : state.edges) {
    if (edge.first > next) completed.Add(next, edge.first - 1, otherwise);
    completed.Add(edge.first, edge.last, edge.to);
    next = edge.last + 1;
  }
  if (next <= CharSet::kLast) completed.Add(next, CharSet::kLast, otherwise);
  return completed;
}

}  // namespace

void CharDfa::State::Add(char32_t first, char32_t last, int to) {
  if (!edges.empty() && edges.back().to == to && edges.back().last + 1 == first) {
    edges.back().last = last;
  } else {
    edges.push_back({first, last, to});
  }
}

bool CharDfa::Matches(std::string_view text) const {
  const State* state = states.data();
  for (const Utf8Char next : Utf8Chars(text)) {
    const auto edge = std::ranges::lower_bound(state->edges, next.code, {}, &Edge::last);
    if (edge == state->edges.end() || edge->first > next.code) return false;
    state = &states[edge->to];
  }
  return state->accepts;
}

CharDfa DfaOfWords(std::vector<std::string> words, Budget& budget) {
  // UTF-8 sorts as its characters do, so a word can share only each state's latest edge.
  std::ranges::sort(words);
  CharDfa dfa;
  for (const std::string& word : words) {
    if (!budget.Spend(1 + 8 * std::ssize(word))) return {};
    int state = 0;
    for (const Utf8Char next : Utf8Chars(word)) {
      if (const auto& edges = dfa.states[state].edges;
          edges.empty() || edges.back().first != next.code) {
        dfa.states[state].Add(next.code, next.code, static_cast<int>(dfa.states.size()));
        dfa.states.emplace_back();
      }
      state = dfa.states[state].edges.back().to;
    }
    dfa.states[state].accepts = true;
  }
  return dfa;
}

CharDfa DfaOfLength(int min, int max, Budget& budget) {
  return Explore(0, budget, [&](int length, CharDfa::State& state, const auto& id_of) {
    state.accepts = length >= min;
    if (length == max) return;
    const bool counts = length < min || max != kUnbounded;
    state.Add(0, CharSet::kLast, id_of(counts ? length + 1 : length));
  });
}

// Knuth, Morris and Pratt's automaton: state i has just read the marker's first i characters.
CharDfa DfaUntil(std::string_view marker, Budget& budget) {
  std::vector<std::map<char32_t, int>> moves;
  int fallback = 0;
  for (const Utf8Char next : Utf8Chars(marker)) {
    std::map<char32_t, int> own;
    if (!moves.empty()) own = moves[fallback];
    if (!budget.Spend(16 + 4 * std::ssize(own))) return {};
    fallback = std::exchange(own[next.code], static_cast<int>(moves.size()) + 1);
    moves.push_back(std::move(own));
  }
  CharDfa dfa;
  dfa.states.resize(moves.size() + 1);
  for (size_t i = 0; i < moves.size(); ++i) {
    CharDfa::State state;
    for (const auto& [code, to] : moves[i]) state.Add(code, code, to);
    dfa.states[i] = Completed(state, 0);
  }
  dfa.states.back().accepts = true;
  return dfa;
}

CharDfa Intersect(const CharDfa& a, const CharDfa& b, Budget& budget) {
  using Key = std::pair<int, int>;
  return Explore(Key(0, 0), budget, [&](const Key& key, CharDfa::State& state, const auto& id_of) {
    const CharDfa::State& left = a.states[key.first];
    const CharDfa::State& right = b.states[key.second];
    budget.Spend(std::ssize(left.edges) + std::ssize(right.edges));
    state.accepts = left.accepts && right.accepts;
    auto l = left.edges.begin();
    auto r = right.edges.begin();
    while (l != left.edges.end() && r != right.edges.end()) {
      const char32_t first = std::max(l->first, r->first);
      const char32_t last = std::min(l->last, r->last);
      if (first <= last) state.Add(first, last, id_of({l->to, r->to}));
      ++(l->last < r->last ? l : r);
    }
  });
}

CharDfa Complement(const CharDfa& dfa) {
  const int sink = static_cast<int>(dfa.states.size());
  CharDfa opposite = dfa;
  opposite.states.emplace_back();
  for (CharDfa::State& state : opposite.states) {
    state = Completed(state, sink);
    state.accepts = !state.accepts;
  }
  return opposite;
}

}  // namespace baton::grammar
