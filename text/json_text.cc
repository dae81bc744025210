#include "text/json_text.h"

#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/str_cat.h"
#include "text/utf8.h"

namespace baton {
namespace {

void AppendEscape(uint8_t byte, std::string& out) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  if (const size_t at = kShort.find(byte); at != std::string_view::npos) {
    out += '\\';
    out += "\"\\bfnrt"[at];
  } else {
    absl::StrAppend(&out, "\\u", absl::Hex(byte, absl::kZeroPad4));
  }
}

}  // namespace

void AppendJsonEscaped(std::string_view text, std::string& out) {
  while (!text.empty()) {
    const uint8_t byte = text[0];
    size_t size = 1;
    if (byte >= 0x80) {
      const Utf8Char next = FirstChar(text);
      size = next.size;
      out += next.valid ? text.substr(0, size) : "\uFFFD";
    } else if (byte < 0x20 || byte == '"' || byte == '\\') {
      AppendEscape(byte, out);
    } else {
      out += text[0];
    }
    text.remove_prefix(size);
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  AppendJsonEscaped(text, out);
  out += '"';
}

std::string JsonString(std::string_view text) {
  std::string json;
  AppendJsonString(text, json);
  return json;
}

void AppendJsonNumber(double number, std::string& out) {
  std::array<char, 32> buffer;
  const std::string_view digits(buffer.data(),
                                std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  out += digits;
  // Typed clients read "-0" and "1" as integers.
  if (digits.find_first_of(".e") == std::string_view::npos) out += ".0";
}

void AppendJsonList(std::span<const TokenId> ids, std::string& out) {
  out += '[';
  const char* separator = "";
  for (const TokenId id : ids) absl::StrAppend(&out, std::exchange(separator, ","), id);
  out += ']';
}

}  // namespace baton
