#include "text/stages/bpe.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <queue>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "text/stages/decoder.h"
#include "text/utf8.h"

namespace baton {

// One word as a linked list of symbols, with a heap of the merges that could join neighbours.
//
// A heap of all the merges of a huge word would cost O(n log n) cache misses. There, those of each
// later rank wait in a list, which is swept from left to right when its rank is the lowest.
class Bpe::Merger {
 public:
  explicit Merger(const Bpe& bpe) : bpe_(bpe) {}

  void Append(TokenId id) {
    const int position = symbols_.size();
    symbols_.push_back({.id = id, .previous = position - 1, .next = position + 1});
  }

  int64_t size() const { return std::ssize(symbols_); }
  bool is_long() const { return size() >= kUsualWordSize / 2; }

  // Leaves the merger empty.
  void Finish(std::vector<TokenId>& ids) {
    highest_rank_in_heap_ = size() < kHugeWordSize ? std::numeric_limits<int>::max() : -1;
    for (int position = 0; position + 1 < size(); ++position) Offer(position);
    EmptyHeap();
    while (!waiting_ranks_.empty()) SweepLowestRank();
    for (int i = 0; i < symbols_.size(); i = symbols_[i].next) ids.push_back(symbols_[i].id);
    symbols_.clear();
  }

 private:
  static constexpr Merge kNoMerge = {.rank = -1};
  static constexpr size_t kUsualWordSize = 32;
  static constexpr int kHugeWordSize = 1024;

  struct Symbol {
    TokenId id;
    int previous;
    int next;
    Merge merge = kNoMerge;  // With the next symbol. Heap entries of another rank are stale.
  };

  void Offer(int position) {
    if (position < 0) return;
    Symbol& left = symbols_[position];
    left.merge = kNoMerge;
    if (left.next == symbols_.size()) return;
    const auto it = bpe_.merges_.find({left.id, symbols_[left.next].id});
    if (it == bpe_.merges_.end()) return;
    left.merge = it->second;
    if (left.merge.rank <= highest_rank_in_heap_) {
      heap_.emplace_back(left.merge.rank, position);
      std::ranges::push_heap(heap_, std::greater());
      return;
    }
    std::vector<int>& positions = waiting_[left.merge.rank];
    if (positions.empty()) waiting_ranks_.push(left.merge.rank);
    positions.push_back(position);
  }

  void EmptyHeap() {
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::greater());
      const auto [rank, position] = heap_.back();
      heap_.pop_back();
      if (symbols_[position].merge.rank == rank) Join(position);
    }
  }

  void SweepLowestRank() {
    const int rank = waiting_ranks_.top();
    waiting_ranks_.pop();
    highest_rank_in_heap_ = rank;
    std::vector<int> positions = std::move(waiting_.extract(rank).mapped());
    if (!std::ranges::is_sorted(positions)) std::ranges::stable_sort(positions);
    for (const int position : positions) {
      if (symbols_[position].merge.rank == rank) Join(position);
      EmptyHeap();  // A join may allow a merge of a lower rank, which comes first.
    }
  }

  void Join(int position) {
    Symbol& left = symbols_[position];
    Symbol& right = symbols_[left.next];
    left.id = left.merge.result;
    left.next = right.next;
    right.merge = kNoMerge;
    if (left.next < symbols_.size()) symbols_[left.next].previous = position;
    Offer(left.previous);
    Offer(position);
  }

  const Bpe& bpe_;
  absl::InlinedVector<Symbol, kUsualWordSize> symbols_;
  absl::InlinedVector<std::pair<int, int>, kUsualWordSize> heap_;  // Rank, then position.
  int highest_rank_in_heap_ = 0;
  absl::flat_hash_map<int, std::vector<int>> waiting_;  // The positions of each higher rank.
  std::priority_queue<int, std::vector<int>, std::greater<>> waiting_ranks_;
};

Bpe::Bpe(Vocabulary vocabulary, Options options)
    : vocabulary_(std::move(vocabulary)), options_(options) {
  for (const auto& [token, id] : vocabulary_) {
    if (token.empty()) continue;
    longest_token_ = std::max(longest_token_, std::ssize(token));
    if (const Utf8Char first = FirstChar(token); first.size == token.size()) {
      characters_[first.code] = id;
    }
  }
  for (int byte = 0; options_.byte_fallback && byte < byte_tokens_.size(); ++byte) {
    const auto it = vocabulary_.find(FallbackSpelling(byte));
    byte_tokens_[byte] = it == vocabulary_.end() ? kNoToken : it->second;
  }
}

absl::Status Bpe::AddMerge(std::string_view left, std::string_view right) {
  const auto first = vocabulary_.find(left);
  const auto second = vocabulary_.find(right);
  const auto joined = vocabulary_.find(absl::StrCat(left, right));
  if (first == vocabulary_.end() || second == vocabulary_.end() || joined == vocabulary_.end()) {
    return absl::InvalidArgumentError(absl::StrCat("the merge of \"", left, "\" and \"", right,
                                                   "\" needs a token that the vocabulary lacks"));
  }
  if (left.empty() || right.empty()) return absl::InvalidArgumentError("a merge has an empty half");
  merges_[{first->second, second->second}] = {.rank = next_rank_++, .result = joined->second};
  joined_characters_.insert({LastChar(left).code, FirstChar(right).code});
  return absl::OkStatus();
}

void Bpe::Withhold(absl::flat_hash_set<TokenId> ids) {
  withheld_ = std::move(ids);
  absl::erase_if(merges_,
                 [&](const auto& merge) { return withheld_.contains(merge.second.result); });
}

bool Bpe::HasFallback(std::string_view character) const {
  return options_.byte_fallback && std::ranges::all_of(character, [&](uint8_t byte) {
           return byte_tokens_[byte] != kNoToken;
         });
}

bool Bpe::Encode(std::string_view word, int64_t max_ids, std::vector<TokenId>& ids) const {
  if (options_.ignore_merges) {
    const auto it = vocabulary_.find(word);
    if (it != vocabulary_.end() && !withheld_.contains(it->second)) {
      ids.push_back(it->second);
      return std::ssize(ids) <= max_ids;
    }
  }
  Merger merger(*this);
  constexpr char32_t kUnknownEdge = 0xFFFFFFFF;
  char32_t last_edge = kUnknownEdge;  // The last character in the spelling of the last symbol.
  const auto append = [&](TokenId id, char32_t first, char32_t last) {
    if (merger.is_long() && first != kUnknownEdge && last_edge != kUnknownEdge &&
        !joined_characters_.contains({last_edge, first})) {
      merger.Finish(ids);
    }
    merger.Append(id);
    last_edge = last;
  };
  // As in Hugging Face, an unknown token waits for the next character of the vocabulary.
  bool unknown_waits = false;
  const auto release_unknown = [&] {
    if (std::exchange(unknown_waits, false)) append(*options_.unknown, kUnknownEdge, kUnknownEdge);
  };
  while (!word.empty()) {
    if (merger.size() > (max_ids - std::ssize(ids)) * longest_token_) return false;
    const Utf8Char next = FirstChar(word);
    const std::string_view character = word.substr(0, next.size);
    word.remove_prefix(next.size);
    if (const auto it = characters_.find(next.code); it != characters_.end()) {
      release_unknown();
      append(it->second, next.code, next.code);
    } else if (HasFallback(character)) {
      for (const uint8_t byte : character) append(byte_tokens_[byte], '<', '>');
    } else if (options_.unknown) {
      if (!options_.fuse_unknown) release_unknown();
      unknown_waits = true;
    }
  }
  release_unknown();
  merger.Finish(ids);
  return std::ssize(ids) <= max_ids;
}

}  // namespace baton
