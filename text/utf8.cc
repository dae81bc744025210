#include "text/utf8.h"

#include <cstdint>

namespace baton {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr size_t kMaxCharSize = 4;

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

// The size of the character that `lead` begins, or 0 if it begins none.
size_t SizeByLead(uint8_t lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2) return 0;
  if (lead < 0xE0) return 2;
  if (lead < 0xF0) return 3;
  return lead < 0xF5 ? 4 : 0;
}

// The second byte is where overlong forms, surrogates and values past U+10FFFF show.
bool MayFollow(uint8_t lead, uint8_t second) {
  switch (lead) {
    case 0xE0:
      return second >= 0xA0;
    case 0xED:
      return second < 0xA0;
    case 0xF0:
      return second >= 0x90;
    case 0xF4:
      return second < 0x90;
    default:
      return true;
  }
}

// The last bytes of `text`, from the nearest one that could begin a character.
std::string_view FromLastLead(std::string_view text) {
  size_t size = 1;
  while (size < kMaxCharSize && size < text.size() && IsContinuation(text[text.size() - size])) {
    ++size;
  }
  return text.substr(text.size() - size);
}

}  // namespace

Utf8Char FirstChar(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = SizeByLead(lead);
  if (size == 1) return {lead, 1, true};
  if (size == 0 || text.size() == 1 || !MayFollow(lead, text[1])) return {kReplacement, 1, false};
  char32_t code = lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) {
    if (i == text.size() || !IsContinuation(text[i])) return {kReplacement, i, false};
    code = (code << 6) | (text[i] & 0x3F);
  }
  return {code, size, true};
}

Utf8Char LastChar(std::string_view text) {
  const std::string_view tail = FromLastLead(text);
  const Utf8Char last = FirstChar(tail);
  return last.size == tail.size() ? last : Utf8Char{kReplacement, 1, false};
}

bool IsValidUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    // ASCII, which most of any text is, needs no decoding.
    const Utf8Char next = SizeByLead(bytes[0]) == 1 ? Utf8Char{0, 1, true} : FirstChar(bytes);
    if (!next.valid) return false;
    bytes.remove_prefix(next.size);
  }
  return true;
}

std::string ToValidUtf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (const Utf8Char next : Utf8Chars(bytes)) AppendUtf8(next.code, text);
  return text;
}

size_t UnfinishedUtf8Suffix(std::string_view bytes) {
  if (bytes.empty()) return 0;
  const std::string_view tail = FromLastLead(bytes);
  const bool unfinished = tail.size() < SizeByLead(tail[0]) && FirstChar(tail).size == tail.size();
  return unfinished ? tail.size() : 0;
}

void AppendUtf8(char32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const int continuations = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>((0xFF80 >> continuations) | (code >> (6 * continuations))));
  for (int i = continuations - 1; i >= 0; --i) {
    text.push_back(static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F)));
  }
}

bool IsWhiteSpace(char32_t code) {
  constexpr std::u32string_view kOthers = U" \x85\xA0\x1680\x2028\x2029\x202F\x205F\x3000";
  return (code >= '\t' && code <= '\r') || (code >= 0x2000 && code <= 0x200A) ||
         kOthers.find(code) != std::u32string_view::npos;
}

std::string_view StripFront(std::string_view text, absl::FunctionRef<bool(char32_t)> strip) {
  for (const Utf8Char next : Utf8Chars(text)) {
    if (!strip(next.code)) break;
    text.remove_prefix(next.size);
  }
  return text;
}

std::string_view StripBack(std::string_view text, absl::FunctionRef<bool(char32_t)> strip) {
  while (!text.empty() && strip(LastChar(text).code)) text.remove_suffix(LastChar(text).size);
  return text;
}

}  // namespace baton
