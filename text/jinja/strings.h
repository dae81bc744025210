// Python's string operations on UTF-8, each in linear time. Positions count characters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "text/jinja/text.h"

namespace baton::jinja {

// str.isspace(), which is a little wider than Unicode's White_Space.
bool IsSpace(char32_t code);

int64_t CountChars(std::string_view text);

// At most `count` characters, from position `start`.
Text SubstringByChars(const Text& text, int64_t start, int64_t count);

// The byte offset of the first `part`, or npos. std::string_view::find() can be quadratic.
size_t FindBytes(std::string_view text, std::string_view part);

// These cut at most `max_cuts` times, unless that is negative. `separator` must not be empty.
using Pieces = std::vector<std::string_view>;
absl::StatusOr<Pieces> Split(std::string_view text, std::string_view separator, int64_t max_cuts);
absl::StatusOr<Pieces> SplitAtSpaces(std::string_view text, int64_t max_cuts);

absl::StatusOr<Pieces> SplitLines(std::string_view text);

std::vector<Text> Slices(const Text& whole, const Pieces& pieces);

absl::StatusOr<Text> Join(const std::vector<Text>& parts, const Text& separator);

// Maps one character to one, so unlike Python it does not turn a sharp s into "SS".
enum class Case {
  kLower,
  kUpper,
  kCapitalized,
  kTitle,       // A word starts after anything but a letter, as in str.title().
  kJinjaTitle,  // A word starts after a space, a hyphen or an opening bracket.
};
Text ChangeCase(const Text& text, Case target);

}  // namespace baton::jinja
