#include <cmath>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "text/jinja/builtin.h"
#include "text/jinja/format.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace baton::jinja {
namespace {

using Result = absl::StatusOr<Value>;

Result String(const Call& call) { return ToText(call.self); }

// The string method `name` on the input's text.
Result Method(std::string_view name, const Call& call) {
  ASSIGN_OR_RETURN(const Value text, call.self.Is<Text>() ? call.self : String(call));
  return CallMethod(name, text, {call.arguments}, call.budget);
}

template <Case kTarget>
Result Recased(const Call& call) {
  ASSIGN_OR_RETURN(const Text text, ToText(call.self));
  return ChangeCase(text, kTarget);
}

Result Default(const Call& call) {
  const bool missing =
      call.self.Is<Undefined>() || (call.arguments[1].IsTrue() && !call.self.IsTrue());
  if (!missing) return call.self;
  return call.arguments[0].Is<Undefined>() ? Value(Text()) : call.arguments[0];
}

std::optional<double> ParseFloat(const Value& value) {
  const auto* text = value.As<Text>();
  double number = 0;
  if (text != nullptr && absl::SimpleAtod(text->view(), &number) && std::isfinite(number))
    return number;
  return value.ToFloat();
}

Result Float(const Call& call) {
  if (const std::optional<double> number = ParseFloat(call.self)) return *number;
  return call.Has(0) ? call.arguments[0] : 0.0;
}

Result Int(const Call& call) {
  if (call.self.ToInteger()) return *call.self.ToInteger();
  const auto* text = call.self.As<Text>();
  if (int64_t whole = 0; text != nullptr && absl::SimpleAtoi(text->view(), &whole)) return whole;
  const std::optional<double> number = ParseFloat(call.self);
  if (!number) return call.Has(0) ? call.arguments[0] : int64_t{0};
  if (std::abs(*number) >= 0x1p63) return Error("a number is too large");
  return static_cast<int64_t>(*number);
}

Result Abs(const Call& call) {
  return ApplyBinary(call.self.ToFloat() < 0 ? "-" : "+", int64_t{0}, call.self, call.budget);
}

// An argument that is a string or a number of spaces.
absl::StatusOr<Text> Indentation(const Call& call, size_t index) {
  if (const auto* text = call.arguments[index].As<Text>()) return *text;
  ASSIGN_OR_RETURN(const int64_t width, call.Integer(index, 4));
  ASSIGN_OR_RETURN(const Value spaces, ApplyBinary("*", TemplateText(" "), width, call.budget));
  return *spaces.As<Text>();
}

Result Indent(const Call& call) {
  ASSIGN_OR_RETURN(const Text indentation, Indentation(call, 0));
  ASSIGN_OR_RETURN(Text text, ToText(call.self));
  text.Append("\n", Author::kTemplate);  // Keeps a last line that is empty.
  ASSIGN_OR_RETURN(const Pieces lines, SplitLines(text.view()));
  RETURN_IF_ERROR(CheckSize(lines.size(), indentation.size()));
  RETURN_IF_ERROR(call.budget.Charge(lines.size() * kStepBytes));
  Text result;
  if (call.arguments[1].IsTrue()) result.Append(indentation);
  result.Append(text.Slice(lines[0]));
  for (const std::string_view line : std::span(lines).subspan(1)) {
    result.Append("\n", Author::kTemplate);
    if (!line.empty() || call.arguments[2].IsTrue()) result.Append(indentation);
    result.Append(text.Slice(line));
  }
  return result;
}

Result Json(const Call& call) {
  JsonStyle style = {.ensure_ascii = call.arguments[0].IsTrue(),
                     .sort_keys = call.arguments[3].IsTrue()};
  if (call.Has(1)) {
    ASSIGN_OR_RETURN(style.indent, Indentation(call, 1));
    style.item_separator = TemplateText(",");
  }
  if (call.Has(2)) {
    const auto* pair = call.arguments[2].As<List>();
    if (pair == nullptr || pair->items.size() != 2) return Error("needs two separators");
    ASSIGN_OR_RETURN(style.item_separator, ToText(pair->items[0]));
    ASSIGN_OR_RETURN(style.key_separator, ToText(pair->items[1]));
  }
  return ToJson(call.self, style);
}

}  // namespace

BuiltinTable ScalarFilters() {
  const Builtin fallback = {{"default_value", "boolean"}, Default, /*constant_time=*/true};
  return {
      {"abs", {{}, Abs}},
      {"capitalize", {{}, Recased<Case::kCapitalized>}},
      {"d", fallback},
      {"default", fallback},
      {"float", {{"default"}, Float}},
      {"indent", {{"width", "first", "blank"}, Indent}},
      {"int", {{"default"}, Int}},
      {"lower", {{}, Recased<Case::kLower>}},
      {"replace",
       {{"old", "new", "count"}, [](const Call& call) { return Method("replace", call); }}},
      {"safe", {{}, String}},
      {"string", {{}, String}},
      {"title", {{}, Recased<Case::kJinjaTitle>}},
      {"tojson", {{"ensure_ascii", "indent", "separators", "sort_keys"}, Json}},
      {"trim", {{"chars"}, [](const Call& call) { return Method("strip", call); }}},
      {"upper", {{}, Recased<Case::kUpper>}},
  };
}

}  // namespace baton::jinja
