// The part of YAML that files of settings use, which includes all of JSON: mappings, lists, plain,
// quoted and block scalars, and comments. The rest, such as anchors, tags and further documents, is
// refused.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

struct YamlValue {
  // A plain scalar is one without quotes, whose type is for its reader to decide.
  enum class Kind : uint8_t { kNull, kPlain, kString, kList, kMapping };

  bool is_scalar() const { return kind == Kind::kPlain || kind == Kind::kString; }

  Kind kind = Kind::kNull;
  std::string text;              // Of a scalar.
  std::vector<YamlValue> items;  // Of a list or a mapping, in order.
  std::string key;               // If this is an item of a mapping. Keys may repeat.
  int line = 0;                  // Of that key.
};

// An error begins with "LINE: ". It quotes nothing, because the text may hold secrets.
absl::StatusOr<YamlValue> ParseYaml(std::string_view text);

std::string ToJson(const YamlValue& value);

}  // namespace baton
