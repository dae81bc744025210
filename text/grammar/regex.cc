#include "text/grammar/regex.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "text/grammar/regex_parser.h"

namespace baton::grammar {
namespace {

using Kind = Regex::Kind;

// Thompson's automaton of a regex, and the subset construction on it.
class Nfa {
 public:
  Nfa(const Regex& regex, Anchoring anchoring, Budget& budget) : budget_(budget) {
    Add({});
    rest_ = AnyTextThen(kAccept);
    start_ = Build(regex, anchoring == Anchoring::kWhole ? kAccept : rest_);
    if (anchoring == Anchoring::kAnywhere) start_ = AnyTextThen(start_);
  }

  CharDfa Determinize() {
    if (!budget_.ok()) return {};
    visits_.resize(states_.size());
    return Explore(Closure({start_}, /*at_start=*/true), budget_,
                   [this](const Subset& subset, CharDfa::State& state, const auto& id_of) {
                     state.accepts = !subset.empty() && subset.front() == kAccept;
                     const std::vector<char32_t> cuts = Cuts(subset);
                     for (size_t i = 1; i < cuts.size() && budget_.ok(); ++i) {
                       const Subset next = Closure(Targets(subset, cuts[i - 1]), false);
                       if (!next.empty()) state.Add(cuts[i - 1], cuts[i] - 1, id_of(next));
                     }
                   });
  }

 private:
  static constexpr int kAccept = 0;
  // In order: kAccept if the text may end here, then the states that take a character.
  using Subset = std::vector<int>;

  struct State {
    Kind kind = Kind::kAlternatives;  // Or kChars, kStart or kEnd.
    const CharSet* chars = nullptr;
    std::vector<int> next;
  };

  int Add(State state) {
    states_.push_back(std::move(state));
    return static_cast<int>(states_.size()) - 1;
  }

  int AnyTextThen(int next) {
    const int loop = Add({});
    const int step = Add({Kind::kChars, &all_, {loop}});
    states_[loop].next = {step, next};
    return loop;
  }

  // The state from which `regex` leads to `next`.
  int Build(const Regex& regex, int next) {
    if (!budget_.Spend(32)) return next;
    switch (regex.kind) {
      case Kind::kSequence:
        for (const Regex& part : std::views::reverse(regex.parts)) next = Build(part, next);
        return next;
      case Kind::kAlternatives: {
        State choice;
        for (const Regex& part : regex.parts) choice.next.push_back(Build(part, next));
        return Add(std::move(choice));
      }
      case Kind::kRepeat:
        return BuildRepeat(regex, next);
      case Kind::kLookahead:
      case Kind::kNegativeLookahead:
        budget_.Fail("pattern: lookahead is supported only right after a leading ^");
        return next;
      default:
        return Add({regex.kind, &regex.chars, {next}});
    }
  }

  int BuildRepeat(const Regex& repeat, int next) {
    const Regex& part = repeat.parts.front();
    int entry = next;
    if (repeat.max == kUnbounded) {
      entry = Add({});
      const int again = Build(part, entry);
      states_[entry].next = {again, next};
    } else {
      for (int i = repeat.min; i < repeat.max && budget_.ok(); ++i) {
        entry = Add({.next = {Build(part, entry), next}});
      }
    }
    for (int i = 0; i < repeat.min && budget_.ok(); ++i) entry = Build(part, entry);
    return entry;
  }

  Subset Closure(const std::vector<int>& seeds, bool at_start) {
    ++closures_;
    std::vector<std::pair<int, bool>> stack;  // A state, and whether the way there passed a `$`.
    stack.reserve(seeds.size());
    for (const int seed : seeds) stack.emplace_back(seed, false);
    Subset subset;
    while (!stack.empty() && budget_.Spend(1)) {
      const auto [id, ended] = stack.back();
      stack.pop_back();
      // Whatever follows a match is fine, so further attempts at one would only multiply states.
      if (id == rest_ && !ended) return {kAccept, states_[rest_].next.front()};
      if (std::exchange(visits_[id][ended && id != kAccept], closures_) == closures_) continue;
      const State& state = states_[id];
      if (id == kAccept || (state.kind == Kind::kChars && !ended)) subset.push_back(id);
      if (state.kind == Kind::kChars || (state.kind == Kind::kStart && !at_start)) continue;
      for (const int next : state.next) stack.emplace_back(next, ended || state.kind == Kind::kEnd);
    }
    std::ranges::sort(subset);
    return subset;
  }

  // From one of these up to the next, all characters lead to the same states.
  std::vector<char32_t> Cuts(const Subset& subset) {
    std::vector<char32_t> cuts;
    for (const int id : subset) {
      if (id == kAccept) continue;
      const auto& ranges = states_[id].chars->ranges();
      if (!budget_.Spend(4 * std::ssize(ranges))) return {};
      for (const auto& [first, last] : ranges) cuts.insert(cuts.end(), {first, last + 1});
    }
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    return cuts;
  }

  std::vector<int> Targets(const Subset& subset, char32_t code) {
    budget_.Spend(4 + std::ssize(subset));
    std::vector<int> targets;
    for (const int id : subset) {
      if (id != kAccept && states_[id].chars->Contains(code)) {
        targets.push_back(states_[id].next.front());
      }
    }
    return targets;
  }

  Budget& budget_;
  const CharSet all_ = CharSet::All();
  std::vector<State> states_;
  int start_ = 0;
  int rest_ = 0;  // Takes any text, then accepts.
  // The latest closure that reached each state, before and after a `$`.
  std::vector<std::array<int, 2>> visits_;
  int closures_ = 0;
};

// Removes the lookaheads that apply at the start of the text.
std::vector<Regex> TakeLeadingLookaheads(Regex& regex, Anchoring& anchoring) {
  std::vector<Regex> lookaheads;
  if (regex.kind != Kind::kSequence) return lookaheads;
  for (Regex& part : regex.parts) {
    const bool looks = part.kind == Kind::kLookahead || part.kind == Kind::kNegativeLookahead;
    if (part.kind == Kind::kStart) {
      if (anchoring == Anchoring::kAnywhere) anchoring = Anchoring::kPrefix;
    } else if (looks && anchoring != Anchoring::kAnywhere) {
      lookaheads.push_back(std::exchange(part, {}));
    } else {
      break;
    }
  }
  return lookaheads;
}

}  // namespace

CharDfa DfaOfRegex(std::string_view pattern, Anchoring anchoring, Budget& budget) {
  if (!budget.Spend(16 * std::ssize(pattern))) return {};
  absl::StatusOr<Regex> regex = ParseRegex(pattern);
  if (!regex.ok()) {
    budget.Fail(absl::StrCat("pattern: ", regex.status().message()));
    return {};
  }
  const std::vector<Regex> lookaheads = TakeLeadingLookaheads(*regex, anchoring);
  CharDfa dfa = Nfa(*regex, anchoring, budget).Determinize();
  for (const Regex& lookahead : lookaheads) {
    CharDfa seen = Nfa(lookahead.parts.front(), Anchoring::kPrefix, budget).Determinize();
    if (lookahead.kind == Kind::kNegativeLookahead) seen = Complement(seen);
    dfa = Intersect(dfa, seen, budget);
  }
  return dfa;
}

}  // namespace baton::grammar
