#include "base/block_hash.h"

#include <openssl/sha.h>

#include <cstring>

#include "absl/container/inlined_vector.h"

namespace baton {

BlockHash RootHash(std::string_view cache_salt) {
  if (cache_salt.empty()) return {};
  BlockHash digest;
  SHA256(reinterpret_cast<const uint8_t*>(cache_salt.data()), cache_salt.size(), digest.data());
  // A salt could spell a block's input, and so take that block's hash. No block is without tokens.
  BlockHash root;
  SHA256(digest.data(), digest.size(), root.data());
  return root;
}

BlockHash HashBlock(const BlockHash& parent, std::span<const TokenId> tokens) {
  absl::InlinedVector<uint8_t, 256> input(parent.size() + tokens.size_bytes());
  std::memcpy(input.data(), parent.data(), parent.size());
  std::memcpy(input.data() + parent.size(), tokens.data(), tokens.size_bytes());
  BlockHash hash;
  SHA256(input.data(), input.size(), hash.data());
  return hash;
}

BlockKey KeyOf(const BlockHash& hash) {
  BlockKey key = 0;
  std::memcpy(&key, hash.data(), sizeof(key));
  return key;
}

}  // namespace baton
