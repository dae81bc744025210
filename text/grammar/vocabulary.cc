#include "text/grammar/vocabulary.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace baton::grammar {
namespace {

constexpr size_t kMaxTokenBytes = 1024;
// A node follows the tokens of all its streams on its loop, so each must be quick.
constexpr int kMaxTokenWork = 24 * Match::kMaxReadings;
constexpr Symbol kNoSymbol = std::numeric_limits<Symbol>::max();

// The matches that bytes lead to from a first one, each worked out when it is first needed. Most
// tokens pass through the same few.
class LazyDfa {
 public:
  static constexpr int kDead = -1;

  explicit LazyDfa(const Match& start) { IdOf(start); }

  struct Move {
    int to;
    int work;
  };

  Move Next(int state, uint8_t byte) {
    const Move move = moves_[state][byte];
    return move.to != kUnknown ? move : Learn(state, byte);
  }

 private:
  static constexpr int kUnknown = -2;
  static constexpr int kMaxWork = 300'000;
  static constexpr int kStateWork = 32;

  Move Learn(int state, uint8_t byte) {
    if (work_ > kMaxWork) return {kDead, 0};
    Match match = matches_[state].After(byte);
    Move move{kDead, match.work()};
    work_ += move.work;
    if (!match.is_over() || match.may_end()) move.to = IdOf(std::move(match));
    const auto [first, last] = matches_[state].RunAround(byte);
    std::fill(moves_[state].begin() + first, moves_[state].begin() + last + 1, move);
    return move;
  }

  int IdOf(Match match) {
    const auto [it, is_new] = ids_.try_emplace(match.hash(), static_cast<int>(matches_.size()));
    if (is_new) {
      work_ += kStateWork;
      matches_.push_back(std::move(match));
      moves_.emplace_back().fill({kUnknown, 0});
    }
    return it->second;
  }

  std::vector<Match> matches_;
  std::vector<std::array<Move, 256>> moves_;
  absl::flat_hash_map<uint64_t, int> ids_;
  int work_ = 0;
};

}  // namespace

Vocabulary::Vocabulary(std::vector<Token> tokens) : tokens_(std::move(tokens)) {
  std::vector<std::pair<std::string_view, TokenId>> words;
  for (TokenId id = 0; id < size(); ++id) {
    const auto& [bytes, special] = tokens_[id];
    if (bytes.empty() || bytes.size() > kMaxTokenBytes) continue;
    if (special) {
      special_tokens_.emplace(bytes, id);
    } else {
      words.emplace_back(bytes, id);
      longest_ = std::max<int>(longest_, bytes.size());
      if (bytes.size() > 1) continue;
      one_byte_tokens_.push_back(id);
      alphabet_.set(static_cast<uint8_t>(bytes.front()));
    }
  }
  std::ranges::sort(words);
  std::vector<int> path;  // The nodes of the word before.
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) trie_[path.back()].end = std::ssize(trie_);
  };
  std::string_view before;
  for (const auto& [word, id] : words) {
    const size_t common = std::ranges::mismatch(word, before).in1 - word.begin();
    // A second token with the same bytes gets a last node of its own.
    climb_to(std::min(common, word.size() - 1));
    for (const char byte : word.substr(path.size())) {
      trie_.push_back({-1, 0, static_cast<uint16_t>(path.size()), static_cast<uint8_t>(byte)});
      path.push_back(static_cast<int>(trie_.size()) - 1);
    }
    trie_.back().token = id;
    before = word;
  }
  climb_to(0);
}

Match Vocabulary::After(const Grammar& grammar, const Match& match, TokenId token) const {
  const auto& [bytes, special] = tokens_[token];
  if (special || bytes.empty()) {
    const auto marker = std::ranges::find(grammar.markers, bytes);
    if (marker == grammar.markers.end()) return match.After(kNoSymbol);
    return match.After(kFirstMarker + (marker - grammar.markers.begin()));
  }
  Match next = match.After(static_cast<uint8_t>(bytes.front()));
  int work = next.work();
  for (const char byte : std::string_view(bytes).substr(1)) {
    next = next.After(static_cast<uint8_t>(byte));
    work += next.work();
    if (work > kMaxTokenWork) return next.After(kNoSymbol);
  }
  return next;
}

void Vocabulary::Allow(const Grammar& grammar, const Match& match, TokenMask mask) const {
  for (const TokenId token : one_byte_tokens_) {
    if (match.Takes(static_cast<uint8_t>(tokens_[token].bytes.front()))) mask.Allow(token);
  }
  for (size_t i = 0; i < grammar.markers.size(); ++i) {
    const auto it = special_tokens_.find(grammar.markers[i]);
    if (it != special_tokens_.end() && match.Takes(kFirstMarker + i)) mask.Allow(it->second);
  }
  AllowLongTokens(match, mask);
}

void Vocabulary::AllowLongTokens(const Match& match, TokenMask mask) const {
  LazyDfa dfa(match);
  std::array<LazyDfa::Move, kMaxTokenBytes + 1> path{};  // By depth, with all the work so far.
  for (size_t i = 0; i < trie_.size();) {
    const TrieNode& node = trie_[i];
    LazyDfa::Move move = dfa.Next(path[node.depth].to, node.byte);
    move.work += path[node.depth].work;
    path[node.depth + 1] = move;
    const bool can_come = move.to != LazyDfa::kDead && move.work <= kMaxTokenWork;
    if (can_come && node.token >= 0) mask.Allow(node.token);
    i = can_come ? i + 1 : node.end;
  }
}

}  // namespace baton::grammar
