// How a prefix of tokens is named, by a node's cache and by the routers that track it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/types.h"

namespace baton {

// Names a block's tokens and all the tokens before them. It is SHA-256, so that no client can make
// two prefixes collide and read another's KV.
using BlockHash = std::array<uint8_t, 32>;

// The first bytes of a hash. They are enough for placement, where a collision costs a cache miss.
using BlockKey = uint64_t;

// The parent of a prompt's first block. Prompts with different salts share no hash.
BlockHash RootHash(std::string_view cache_salt);

// `parent` is the previous block's hash, or RootHash() for the first block.
BlockHash HashBlock(const BlockHash& parent, std::span<const TokenId> tokens);

BlockKey KeyOf(const BlockHash& hash);

}  // namespace baton
