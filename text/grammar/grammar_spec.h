// What a reply's text must look like, as a plain value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

// Of all the texts in one GrammarSpec together.
inline constexpr size_t kMaxGrammarBytes = size_t{1} << 20;

struct GrammarSpec {
  enum class Kind : uint8_t {
    kLiteral,
    kMarker,
    kRegex,
    kJsonSchema,
    kTextUntil,
    kSequence,
    kAnyOf,
    kOneOrMore,
  };

  static GrammarSpec Literal(std::string text) { return {Kind::kLiteral, std::move(text)}; }
  // A literal that a special token of that spelling matches too. No other text is ever matched by
  // one.
  static GrammarSpec Marker(std::string text) { return {Kind::kMarker, std::move(text)}; }
  // Must match the whole of its part of the text.
  static GrammarSpec Regex(std::string pattern) { return {Kind::kRegex, std::move(pattern)}; }
  // One JSON value, with no whitespace around it. `schema` is JSON text, whose order of properties
  // is the reply's. Its `$ref`s start from its own root.
  static GrammarSpec JsonSchema(std::string schema) {
    return {Kind::kJsonSchema, std::move(schema)};
  }
  static GrammarSpec JsonObject() { return JsonSchema(R"({"type":"object"})"); }
  // Any text, up to and including the first Marker(marker), such as "</think>".
  static GrammarSpec TextUntil(std::string marker) { return {Kind::kTextUntil, std::move(marker)}; }
  static GrammarSpec Sequence(std::vector<GrammarSpec> parts) {
    return {Kind::kSequence, "", std::move(parts)};
  }
  static GrammarSpec AnyOf(std::vector<GrammarSpec> parts) {
    return {Kind::kAnyOf, "", std::move(parts)};
  }
  static GrammarSpec Choice(const std::vector<std::string>& texts);
  static GrammarSpec OneOrMore(GrammarSpec part) {
    return {Kind::kOneOrMore, "", {std::move(part)}};
  }
  static GrammarSpec Optional(GrammarSpec part) { return AnyOf({Literal(""), std::move(part)}); }

  bool operator==(const GrammarSpec&) const = default;

  Kind kind = Kind::kLiteral;
  std::string text;
  std::vector<GrammarSpec> parts;
};

// For a job. Equal specs give equal bytes, which are never empty.
std::string SerializeGrammar(const GrammarSpec& spec);
absl::StatusOr<GrammarSpec> ParseGrammar(std::string_view bytes);

}  // namespace baton
