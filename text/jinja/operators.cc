#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/numeric/int128.h"
#include "base/status.h"
#include "text/jinja/format.h"
#include "text/jinja/strings.h"

namespace baton::jinja {
namespace {

absl::Status Mismatch(std::string_view op, const Value& left, const Value& right) {
  return Error("cannot apply '", op, "' to ", left.TypeName(), " and ", right.TypeName());
}

absl::StatusOr<Value> Narrow(absl::int128 number) {
  using Limits = std::numeric_limits<int64_t>;
  if (number < Limits::min() || number > Limits::max()) return Error("a number is too large");
  return static_cast<int64_t>(number);
}

absl::StatusOr<Value> Power(absl::int128 base, int64_t exponent) {
  // Past 64, only 0, 1 and -1 do not overflow, and for them the parity decides.
  if (exponent > 64) exponent = 64 + exponent % 2;
  absl::int128 result = 1;
  for (int i = 0; i < exponent && Narrow(result).ok(); ++i) result *= base;
  return Narrow(result);
}

// Python rounds quotients down, so a remainder has the sign of the divisor.
absl::StatusOr<Value> IntegerArithmetic(std::string_view op, absl::int128 a, absl::int128 b) {
  if (op == "+") return Narrow(a + b);
  if (op == "-") return Narrow(a - b);
  if (op == "*") return Narrow(a * b);
  if (op == "**") return Power(a, static_cast<int64_t>(b));
  const absl::int128 remainder = (a % b + b) % b;
  return Narrow(op == "%" ? remainder : (a - remainder) / b);
}

double FloatArithmetic(std::string_view op, double a, double b) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/") return a / b;
  if (op == "**") return std::pow(a, b);
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return op == "%" ? remainder : std::round((a - remainder) / b);
}

absl::StatusOr<Value> Arithmetic(std::string_view op, const Value& left, const Value& right) {
  if (!right.IsTrue() && (op == "/" || op == "//" || op == "%")) return Error("division by zero");
  const std::optional<int64_t> a = left.ToInteger();
  const std::optional<int64_t> b = right.ToInteger();
  if (a && b && op != "/" && (op != "**" || *b >= 0)) return IntegerArithmetic(op, *a, *b);
  const double result = FloatArithmetic(op, *left.ToFloat(), *right.ToFloat());
  if (!std::isfinite(result)) return Error("a number is too large");
  return result;
}

// `first`, then `times` copies of `second`: two strings or two lists.
absl::StatusOr<Value> Extend(const Value& first, const Value& second, size_t times,
                             Budget& budget) {
  if (second.weight() == 0) return first;
  RETURN_IF_ERROR(CheckSize(times, second.weight()));
  if (first.Is<Text>()) {
    Text text = *first.As<Text>();
    RETURN_IF_ERROR(budget.Charge(text.CopiedByAppend() + times * (second.weight() + kStepBytes)));
    for (size_t i = 0; i < times; ++i) text.Append(*second.As<Text>());
    return Value(std::move(text));
  }
  // Items share their data, so a list costs only its length to copy.
  List list = *first.As<List>();
  const std::vector<Value>& more = second.As<List>()->items;
  RETURN_IF_ERROR(budget.Charge((list.items.size() + times * more.size()) * Value::kItemBytes));
  for (size_t i = 0; i < times; ++i) list.items.insert(list.items.end(), more.begin(), more.end());
  return Value(std::move(list));
}

// What `~` makes of an operand. A string is taken as it is, at no cost.
absl::StatusOr<Value> AsText(const Value& value, Budget& budget) {
  if (!value.Is<Text>()) RETURN_IF_ERROR(budget.Charge(value.weight()));
  return ToText(value);
}

bool IsSequence(const Value& value) { return value.Is<Text>() || value.Is<List>(); }

absl::StatusOr<Value> Repeat(const Value& sequence, int64_t times, Budget& budget) {
  const Value empty =
      sequence.Is<List>() ? Value(List{.is_tuple = sequence.As<List>()->is_tuple}) : Value(Text());
  return Extend(empty, sequence, std::max<int64_t>(times, 0), budget);
}

absl::StatusOr<bool> Contains(const Value& container, const Value& item, Budget& budget) {
  const auto* text = item.As<Text>();
  RETURN_IF_ERROR(budget.Charge(container.Is<Dict>() ? item.weight() : container.weight()));
  if (const auto* dict = container.As<Dict>())
    return text != nullptr && dict->Find(text->view()) != nullptr;
  if (const auto* list = container.As<List>()) {
    return std::find(list->items.begin(), list->items.end(), item) != list->items.end();
  }
  if (container.Is<Text>() && text != nullptr) {
    return FindBytes(container.As<Text>()->view(), text->view()) != std::string_view::npos;
  }
  if (container.Is<Undefined>()) return false;
  return Mismatch("in", item, container);
}

}  // namespace

absl::StatusOr<Value> ApplyBinary(std::string_view op, const Value& left, const Value& right,
                                  Budget& budget) {
  if (op == "~") {
    ASSIGN_OR_RETURN(const Value first, AsText(left, budget));
    ASSIGN_OR_RETURN(const Value second, AsText(right, budget));
    return Extend(first, second, 1, budget);
  }
  if (left.ToFloat() && right.ToFloat()) return Arithmetic(op, left, right);
  if (op == "+" && IsSequence(left) && left.TypeName() == right.TypeName()) {
    return Extend(left, right, 1, budget);
  }
  if (op == "*" && IsSequence(left) && right.ToInteger()) {
    return Repeat(left, *right.ToInteger(), budget);
  }
  if (op == "*" && IsSequence(right) && left.ToInteger()) {
    return Repeat(right, *left.ToInteger(), budget);
  }
  return Mismatch(op, left, right);
}

absl::StatusOr<bool> ApplyComparison(std::string_view op, const Value& left, const Value& right,
                                     Budget& budget) {
  if (op == "in" || op == "not in") {
    ASSIGN_OR_RETURN(const bool found, Contains(right, left, budget));
    return found == (op == "in");
  }
  RETURN_IF_ERROR(budget.Charge(std::min(left.weight(), right.weight())));
  if (op == "==" || op == "!=") return (left == right) == (op == "==");
  ASSIGN_OR_RETURN(const std::partial_ordering order, Order(left, right));
  if (std::is_eq(order)) return op.ends_with('=');
  return std::is_lt(order) == op.starts_with('<');
}

absl::StatusOr<std::partial_ordering> Order(const Value& left, const Value& right) {
  if (left.ToInteger() && right.ToInteger()) return *left.ToInteger() <=> *right.ToInteger();
  if (left.ToFloat() && right.ToFloat()) return *left.ToFloat() <=> *right.ToFloat();
  if (left.Is<Text>() && right.Is<Text>()) {
    return left.As<Text>()->view() <=> right.As<Text>()->view();
  }
  return Error("cannot order ", left.TypeName(), " and ", right.TypeName());
}

}  // namespace baton::jinja
