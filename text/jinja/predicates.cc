// What Jinja calls tests.
#include "absl/base/no_destructor.h"
#include "base/status.h"
#include "text/jinja/builtin.h"
#include "text/jinja/operators.h"

namespace baton::jinja {
namespace {

template <typename... Types>
bool IsAnyOf(const Value& value) {
  return (value.Is<Types>() || ...);
}

template <typename T>
using Table = absl::NoDestructor<absl::flat_hash_map<std::string_view, T>>;

absl::StatusOr<bool> Divides(const Value& divisor, const Value& number, Budget& budget) {
  ASSIGN_OR_RETURN(const Value remainder, ApplyBinary("%", number, divisor, budget));
  return !remainder.IsTrue();
}

absl::StatusOr<bool> TestAlone(std::string_view name, const Value& input, Budget& budget) {
  static const Table<bool (*)(const Value&)> kTypes({
      {"boolean", IsAnyOf<bool>},
      {"callable", IsAnyOf<Function>},
      {"defined", [](const Value& value) { return !value.Is<Undefined>(); }},
      {"false", [](const Value& value) { return value.Is<bool>() && !value.IsTrue(); }},
      {"float", IsAnyOf<double>},
      {"integer", IsAnyOf<int64_t, WideInteger>},
      {"iterable", IsAnyOf<Text, List, Dict, Undefined>},
      {"mapping", IsAnyOf<Dict>},
      {"none", IsAnyOf<None>},
      {"number", IsAnyOf<bool, int64_t, WideInteger, double>},
      {"sequence", IsAnyOf<Text, List, Dict, Undefined>},
      {"string", IsAnyOf<Text>},
      {"true", [](const Value& value) { return value.Is<bool>() && value.IsTrue(); }},
      {"undefined", IsAnyOf<Undefined>},
  });
  if (auto it = kTypes->find(name); it != kTypes->end()) return it->second(input);
  if (name != "even" && name != "odd") return Error("is unknown or needs an argument");
  ASSIGN_OR_RETURN(const bool even, Divides(int64_t{2}, input, budget));
  return even == (name == "even");
}

absl::StatusOr<bool> TestAgainst(std::string_view name, const Value& input, const Value& other,
                                 Budget& budget) {
  static const Table<std::string_view> kComparisons({
      {"==", "=="},
      {"eq", "=="},
      {"equalto", "=="},
      {"!=", "!="},
      {"ne", "!="},
      {"<", "<"},
      {"lt", "<"},
      {"<=", "<="},
      {"lessthan", "<"},
      {"le", "<="},
      {">", ">"},
      {"gt", ">"},
      {">=", ">="},
      {"ge", ">="},
      {"greaterthan", ">"},
      {"in", "in"},
  });
  if (auto it = kComparisons->find(name); it != kComparisons->end()) {
    return ApplyComparison(it->second, input, other, budget);
  }
  if (name == "divisibleby") return Divides(other, input, budget);
  if (name == "sameas" && IsAnyOf<bool, None>(other)) {
    return input.TypeName() == other.TypeName() && input == other;
  }
  return Error("is unknown or does not take this argument");
}

}  // namespace

absl::StatusOr<bool> ApplyTest(std::string_view name, const Value& input,
                               std::span<const Value> arguments, Budget& budget) {
  if (arguments.size() > 1) return Error("too many arguments");
  return arguments.empty() ? TestAlone(name, input, budget)
                           : TestAgainst(name, input, arguments[0], budget);
}

}  // namespace baton::jinja
