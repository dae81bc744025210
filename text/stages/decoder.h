// The stage that says which bytes a token's spelling stands for.
#pragma once

#include <string>
#include <string_view>

namespace baton {

struct Decoder {
  // What becomes of the spaces in a text's first token.
  enum class FirstSpaces { kKept, kLeadingOneDropped, kDropped };

  std::string BytesOf(std::string_view spelling) const;
  // `bytes` came from BytesOf().
  std::string AtStartOfText(std::string_view bytes) const;

  bool byte_level = false;  // If so, the other fields keep their defaults.
  std::string space_mark;   // Such as "▁". May be empty.
  bool byte_fallback = false;
  FirstSpaces first_spaces = FirstSpaces::kKept;
};

// Such as "<0x0A>".
std::string FallbackSpelling(int byte);

}  // namespace baton
