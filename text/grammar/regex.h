#pragma once

#include <cstdint>
#include <string_view>

#include "text/grammar/budget.h"
#include "text/grammar/char_dfa.h"

namespace baton::grammar {

enum class Anchoring : uint8_t {
  kWhole,     // The pattern matches the text from end to end.
  kPrefix,    // It matches at the text's start.
  kAnywhere,  // It matches some part, as JSON Schema's `pattern` does.
};

// The texts that `pattern` matches. Lookahead is supported only at the start of the text.
CharDfa DfaOfRegex(std::string_view pattern, Anchoring anchoring, Budget& budget);

}  // namespace baton::grammar
