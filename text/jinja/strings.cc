#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <cstring>

#include "base/status.h"
#include "text/jinja/budget.h"
#include "text/jinja/value.h"
#include "text/utf8.h"

namespace baton::jinja {
namespace {

std::string_view SkipChars(std::string_view text, int64_t count) {
  return StripFront(text, [&](char32_t /*code*/) { return count-- > 0; });
}

std::string_view Before(std::string_view text, std::string_view rest) {
  return text.substr(0, text.size() - rest.size());
}

absl::Status Add(std::string_view piece, Pieces& pieces) {
  pieces.push_back(piece);
  return CheckSize(pieces.size(), Value::kItemBytes);
}

bool IsLineBreak(char32_t code) {
  return std::u32string_view(U"\n\v\f\r\x1C\x1D\x1E\x85\x2028\x2029").find(code) !=
         std::u32string_view::npos;
}

bool IsUpperAfter(char32_t previous, Case target) {
  switch (target) {
    case Case::kTitle:
      return utf8proc_islower(previous) == 0 && utf8proc_isupper(previous) == 0;
    case Case::kJinjaTitle:
      return IsSpace(previous) ||
             std::u32string_view(U"-({[<").find(previous) != std::u32string_view::npos;
    default:
      return target == Case::kUpper;
  }
}

}  // namespace

bool IsSpace(char32_t code) { return IsWhiteSpace(code) || (code >= 0x1C && code <= 0x1F); }

int64_t CountChars(std::string_view text) {
  int64_t count = 0;
  for ([[maybe_unused]] const Utf8Char next : Utf8Chars(text)) ++count;
  return count;
}

Text SubstringByChars(const Text& text, int64_t start, int64_t count) {
  const std::string_view rest = SkipChars(text.view(), start);
  return text.Slice(Before(rest, SkipChars(rest, count)));
}

size_t FindBytes(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  const void* found = memmem(text.data(), text.size(), part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

absl::StatusOr<Pieces> Split(std::string_view text, std::string_view separator, int64_t max_cuts) {
  Pieces pieces;
  while (std::ssize(pieces) != max_cuts) {
    const size_t cut = FindBytes(text, separator);
    if (cut == std::string_view::npos) break;
    RETURN_IF_ERROR(Add(text.substr(0, cut), pieces));
    text.remove_prefix(cut + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

absl::StatusOr<Pieces> SplitAtSpaces(std::string_view text, int64_t max_cuts) {
  Pieces pieces;
  while (!(text = StripFront(text, IsSpace)).empty()) {
    const bool last = std::ssize(pieces) == max_cuts;
    const std::string_view rest =
        StripFront(text, [&](char32_t code) { return last || !IsSpace(code); });
    RETURN_IF_ERROR(Add(Before(text, rest), pieces));
    text = rest;
  }
  return pieces;
}

absl::StatusOr<Pieces> SplitLines(std::string_view text) {
  Pieces pieces;
  while (!text.empty()) {
    const std::string_view rest =
        StripFront(text, [](char32_t code) { return !IsLineBreak(code); });
    RETURN_IF_ERROR(Add(Before(text, rest), pieces));
    text = SkipChars(rest, rest.starts_with("\r\n") ? 2 : 1);
  }
  return pieces;
}

std::vector<Text> Slices(const Text& whole, const Pieces& pieces) {
  std::vector<Text> slices;
  slices.reserve(pieces.size());
  for (const std::string_view piece : pieces) slices.push_back(whole.Slice(piece));
  return slices;
}

absl::StatusOr<Text> Join(const std::vector<Text>& parts, const Text& separator) {
  if (!parts.empty()) RETURN_IF_ERROR(CheckSize(parts.size() - 1, separator.size()));
  Text joined;
  for (const Text& part : parts) {
    if (&part != parts.data()) joined.Append(separator);
    joined.Append(part);
    RETURN_IF_ERROR(CheckSize(joined.size()));
  }
  return joined;
}

Text ChangeCase(const Text& text, Case target) {
  Text changed;
  bool upper = target != Case::kLower;
  text.ForEachRun([&](std::string_view run, Author author) {
    std::string bytes;
    for (const Utf8Char next : Utf8Chars(run)) {
      AppendUtf8(upper ? utf8proc_toupper(next.code) : utf8proc_tolower(next.code), bytes);
      upper = IsUpperAfter(next.code, target);
    }
    changed.Append(bytes, author);
  });
  return changed;
}

}  // namespace baton::jinja
