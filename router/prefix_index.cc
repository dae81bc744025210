#include "router/prefix_index.h"

#include <algorithm>
#include <ranges>

namespace baton {
namespace {

// The length of the leading run of positions below `size` that satisfy `holds`.
template <typename Predicate>
int LeadingRun(int size, const Predicate& holds) {
  const auto positions = std::views::iota(0, size);
  return std::ranges::partition_point(positions, holds) - positions.begin();
}

}  // namespace

PromptKeys HashPrompt(std::span<const TokenId> prompt, int block_size,
                      std::string_view cache_salt) {
  PromptKeys result{.block_size = block_size};
  if (block_size <= 0) return result;
  result.keys.reserve(prompt.size() / block_size);
  BlockHash hash = RootHash(cache_salt);
  for (; prompt.size() >= block_size; prompt = prompt.subspan(block_size)) {
    hash = HashBlock(hash, prompt.first(block_size));
    result.keys.push_back(KeyOf(hash));
  }
  return result;
}

std::vector<int> MatchPrefix(std::span<const PrefixIndex* const> indexes,
                             std::span<const BlockKey> keys) {
  std::vector<int> matched(indexes.size());
  if (indexes.empty() || keys.empty()) return matched;

  // An index holds at least matched[index] keys, and at most `most`.
  struct Search {
    int index;
    int most;
  };
  std::vector<Search> open;
  open.reserve(indexes.size());
  for (int i = 0; i < indexes.size(); ++i) open.push_back({i, static_cast<int>(keys.size())});

  // Nearly every probe misses the processor's caches, so the searches go in step and wait together.
  const auto probe_all = [&](const auto& choose) {
    for (Search& search : open) {
      int& least = matched[search.index];
      const int probe = std::clamp(choose(least, search.most), least, search.most - 1);
      if (indexes[search.index]->contains(keys[probe])) {
        least = probe + 1;
      } else {
        search.most = probe;
      }
    }
    std::erase_if(open, [&](const Search& s) { return matched[s.index] == s.most; });
  };

  // Most nodes hold just what any two share, a system prompt or nothing. Two probes show that.
  const int guess = LeadingRun(keys.size(), [&](int i) {
    return indexes.front()->contains(keys[i]) && indexes.back()->contains(keys[i]);
  });
  probe_all([guess](int, int) { return guess; });
  probe_all([guess](int, int) { return guess - 1; });
  while (!open.empty()) probe_all([](int least, int most) { return (least + most) / 2; });
  return matched;
}

int SharedBlocks(std::span<const BlockKey> a, std::span<const BlockKey> b) {
  return LeadingRun(std::min(a.size(), b.size()), [&](int i) { return a[i] == b[i]; });
}

}  // namespace baton
