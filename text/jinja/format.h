// Values as text.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "text/jinja/value.h"

namespace baton::jinja {

// Python's str(), which is what {{ value }} prints.
absl::StatusOr<Text> ToText(const Value& value);

// The arguments of Python's json.dumps().
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator = TemplateText(", ");
  Text key_separator = TemplateText(": ");
};

absl::StatusOr<Text> ToJson(const Value& value, const JsonStyle& style);

}  // namespace baton::jinja
