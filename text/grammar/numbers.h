// The spellings of JSON numbers that keep to bounds.
//
// Digits are limited, so that a number cannot run away. An integer has at most 19. A number with
// bounds has no exponent, and with a fraction at most 15 digits: few enough that reading it as a
// double cannot round it onto a bound.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "text/grammar/budget.h"
#include "text/grammar/char_dfa.h"
#include "text/grammar/json.h"

namespace baton::grammar {

struct NumberRules {
  enum class Relation : uint8_t { kAtLeast, kAbove, kAtMost, kBelow, kMultipleOf };
  struct Limit {
    Relation relation;
    std::string decimal;  // From PlainDecimal().

    auto operator<=>(const Limit&) const = default;
  };

  auto operator<=>(const NumberRules&) const = default;

  bool integer = false;
  std::vector<Limit> limits;
};

// A number without an exponent, trailing zeros in its fraction, or a sign on zero.
std::string PlainDecimal(const Json& number);

CharDfa DfaOfNumbers(const NumberRules& rules, Budget& budget);

}  // namespace baton::grammar
