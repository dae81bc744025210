// JSON as a schema needs it: members in their order and found in constant time, and numbers as they
// were spelled.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace baton::grammar {

struct Json {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  static constexpr int kMaxDepth = 128;
  static constexpr int kMaxValues = 200'000;
  static constexpr size_t kMaxNumberBytes = 400;

  // Null unless this is an object with such a member.
  const Json* Find(std::string_view name) const;
  // Without whitespace.
  std::string Dump() const;

  Kind kind = Kind::kNull;
  std::string text;  // A string's value, or another scalar's spelling.
  double number = 0;
  std::vector<Json> items;  // Or members.
  std::string key;          // If this is a member.
  absl::flat_hash_map<std::string, int> index;
};

// Refuses a repeated key.
absl::StatusOr<Json> ParseJson(std::string_view text);

// What stands for `text` between quotation marks.
std::string EscapeJson(std::string_view text);
std::string QuoteJson(std::string_view text);

}  // namespace baton::grammar
