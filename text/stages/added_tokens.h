// The stage that finds tokens which are spelled out in the text, such as <|im_end|>.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/types.h"
#include "text/text_span.h"

namespace baton {

struct AddedToken {
  TokenId id = 0;
  bool control = false;      // Does not count in a plain span.
  bool single_word = false;  // Does not count next to a word character.
  bool lstrip = false;       // Swallows the white space before it.
  bool rstrip = false;       // Swallows the white space after it.
};

class AddedTokens {
 public:
  // Ordinary text, which may be empty, and the token that ends it. The last segment has no token.
  struct Segment {
    std::string_view text;
    const AddedToken* token;
  };

  // `content` must not be empty.
  void Add(std::string_view content, AddedToken token);

  // Takes the leftmost match, and the longest there. `text` must be valid UTF-8, and the
  // spans in order and not empty.
  std::vector<Segment> Split(std::string_view text, std::span<const TextSpan> plain_spans) const;

 private:
  // The longest token at the start of `text` and its size, or null. A control token must lie within
  // the first `control_room` bytes.
  std::pair<const AddedToken*, size_t> Match(std::string_view text, size_t control_room) const;

  // A trie whose root is node 0.
  absl::flat_hash_map<std::pair<int, char>, int> edges_;
  absl::flat_hash_map<int, AddedToken> token_at_;
  std::array<bool, 256> starts_a_token_{};  // Spares most bytes a look-up.
};

}  // namespace baton
