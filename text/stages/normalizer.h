// The stage that respells text before it is cut into words.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/text_span.h"

namespace baton {

// Gives equivalent texts one spelling.
struct NfcStep {};

// Puts `prefix` before a text that is not empty.
struct PrependStep {
  std::string prefix;
};

struct ReplaceStep {
  std::string from;  // Not empty.
  std::string to;
};

using Normalizer = std::vector<std::variant<NfcStep, PrependStep, ReplaceStep>>;

// `text` must be valid UTF-8. Moves each of `spans`, which are in order and not empty, to cover all
// that its bytes became.
std::string Normalize(const Normalizer& steps, std::string_view text,
                      std::span<TextSpan> spans = {});

}  // namespace baton
