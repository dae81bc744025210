// Which prefixes a node caches, as its reports say, and how much of a prompt that covers.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/block_hash.h"

namespace baton {

// A prompt as nodes with this block size name it.
struct PromptKeys {
  int block_size = 0;
  std::vector<BlockKey> keys;  // [whole blocks]
};

// One SHA-256 for each block, so not for the router's loop. No keys if `block_size` is 0.
PromptKeys HashPrompt(std::span<const TokenId> prompt, int block_size,
                      std::string_view cache_salt = "");

using PrefixIndex = absl::flat_hash_set<BlockKey>;

// For each of `indexes`, how many leading `keys` it holds. Nodes evict the end of a prefix first,
// so this bisects; an index with a gap may be credited with blocks after the gap.
std::vector<int> MatchPrefix(std::span<const PrefixIndex* const> indexes,
                             std::span<const BlockKey> keys);

// How many leading keys two prompts share.
int SharedBlocks(std::span<const BlockKey> a, std::span<const BlockKey> b);

}  // namespace baton
