#include "text/grammar/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "text/grammar/regex.h"

namespace baton::grammar {
namespace {

using Relation = NumberRules::Relation;

constexpr int kExactDigits = 15;
constexpr int kMaxModulus = 1000;

struct Decimal {
  explicit Decimal(std::string_view text) : negative(absl::ConsumePrefix(&text, "-")) {
    const size_t point = std::min(text.find('.'), text.size());
    whole = text.substr(0, point);
    fraction = text.substr(std::min(point + 1, text.size()));
  }

  bool negative;
  std::string_view whole;
  std::string_view fraction;
};

int Sign(int value) { return std::clamp(value, -1, 1); }

CharDfa BuildSyntax(bool integer, bool bounded) {
  std::string magnitude = R"(0|[1-9]\d{0,18})";
  std::string tail;
  if (!integer && bounded) {
    absl::StrAppend(&magnitude, R"(|0\.\d{1,)", kExactDigits, "}");
    for (int whole = 1; whole < kExactDigits; ++whole) {
      absl::StrAppend(&magnitude, R"(|[1-9]\d{)", whole - 1, R"(}\.\d{1,)", kExactDigits - whole,
                      "}");
    }
  } else if (!integer) {
    tail = R"((\.\d{1,20})?([eE][+-]?\d{1,2})?)";
  }
  Budget budget;
  return DfaOfRegex(absl::StrCat(R"((?!-0(\.0*)?$)-?()", magnitude, ")", tail), Anchoring::kWhole,
                    budget);
}

const CharDfa& Syntax(bool integer, bool bounded) {
  static const auto* const kAll =
      new std::array{BuildSyntax(true, true), BuildSyntax(false, true), BuildSyntax(false, false)};
  return (*kAll)[integer ? 0 : bounded ? 1 : 2];
}

bool Holds(Relation relation, int order) {
  if (order == 0) return relation == Relation::kAtLeast || relation == Relation::kAtMost;
  return (order > 0) == (relation == Relation::kAtLeast || relation == Relation::kAbove);
}

// This automaton and the next are right only on what Syntax() accepts.
CharDfa Compared(Relation relation, const Decimal& bound, Budget& budget) {
  // Negative, past the point, digits of that part so far, and their order against the bound's.
  using Key = std::tuple<bool, bool, int, int>;
  const auto expand = [&](const Key& key, CharDfa::State& state, const auto& id_of) {
    const auto [negative, in_fraction, count, order] = key;
    const std::string_view digits = in_fraction ? bound.fraction : bound.whole;
    const int size = static_cast<int>(digits.size());
    const int so_far = !in_fraction && count != size ? Sign(count - size) : order;
    const bool bound_goes_on = (in_fraction ? count : 0) < std::ssize(bound.fraction);
    const int magnitude = so_far == 0 && bound_goes_on ? -1 : so_far;
    state.accepts =
        Holds(relation, (negative == bound.negative ? magnitude : 1) * (negative ? -1 : 1));
    if (key == Key()) state.Add('-', '-', id_of({true, false, 0, 0}));
    if (!in_fraction) state.Add('.', '.', id_of({negative, true, 0, so_far}));
    for (char digit = '0'; digit <= '9'; ++digit) {
      const int next = order != 0 ? order : Sign(digit - (count < size ? digits[count] : '0'));
      const int limit = !in_fraction ? size + 1 : next == 0 ? size : 0;
      state.Add(digit, digit, id_of({negative, in_fraction, std::min(count + 1, limit), next}));
    }
  };
  return Explore(Key(), budget, expand);
}

// With the point moved right by as many places as the divisor has, both are integers.
CharDfa Multiples(const Decimal& divisor, Budget& budget) {
  const int places = static_cast<int>(divisor.fraction.size());
  int modulus = 0;
  if (divisor.negative ||
      !absl::SimpleAtoi(absl::StrCat(divisor.whole, divisor.fraction), &modulus) || modulus < 1 ||
      modulus > kMaxModulus || places > kExactDigits) {
    budget.Fail(absl::StrCat("multipleOf is supported only if its digits make a number from 1 to ",
                             kMaxModulus));
    return {};
  }
  // Past the point, the places used, and the remainder of the digits so far.
  using Key = std::tuple<bool, int, int>;
  return Explore(Key(), budget, [&](const Key& key, CharDfa::State& state, const auto& id_of) {
    const auto [in_fraction, used, remainder] = key;
    int shifted = remainder;
    for (int i = used; i < places; ++i) shifted = shifted * 10 % modulus;
    state.accepts = shifted == 0;
    if (key == Key()) state.Add('-', '-', id_of(key));
    if (!in_fraction) state.Add('.', '.', id_of({true, 0, remainder}));
    if (in_fraction && used == places) return state.Add('0', '0', id_of(key));
    for (char digit = '0'; digit <= '9'; ++digit) {
      const int next = (remainder * 10 + digit - '0') % modulus;
      state.Add(digit, digit, id_of({in_fraction, in_fraction ? used + 1 : 0, next}));
    }
  });
}

}  // namespace

std::string PlainDecimal(const Json& number) {
  if (number.number == 0) return "0";
  if (number.text.find_first_of(".eE") == std::string::npos) return number.text;
  std::array<char, 400> text;  // The smallest double has 324 places.
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number.number,
                                     std::chars_format::fixed)
                           .ptr};
}

CharDfa DfaOfNumbers(const NumberRules& rules, Budget& budget) {
  CharDfa dfa = Syntax(rules.integer, !rules.limits.empty());
  for (const auto& [relation, decimal] : rules.limits) {
    const Decimal value(decimal);
    dfa = Intersect(dfa,
                    relation == Relation::kMultipleOf ? Multiples(value, budget)
                                                      : Compared(relation, value, budget),
                    budget);
  }
  return dfa;
}

}  // namespace baton::grammar
