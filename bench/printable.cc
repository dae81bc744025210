#include "bench/printable.h"

#include "text/utf8.h"

namespace baton::bench {

std::string Printable(std::string_view bytes, int max_characters) {
  std::string text;
  int characters = 0;
  for (const Utf8Char next : Utf8Chars(bytes)) {
    if (characters == max_characters) return text + "...";
    ++characters;
    const char32_t code = next.code;
    const bool control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
    const bool not_xml = code == 0xFFFE || code == 0xFFFF;
    AppendUtf8(control || not_xml ? U' ' : code, text);
  }
  return text;
}

}  // namespace baton::bench
