#include "text/jinja/evaluator.h"

#include <deque>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "text/jinja/access.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtin.h"
#include "text/jinja/format.h"
#include "text/jinja/operators.h"

namespace baton::jinja {
namespace {

using Result = absl::StatusOr<Value>;

struct Scope {
  const Scope* outer = nullptr;
  absl::flat_hash_map<std::string_view, Value> variables;
};

// How a statement ended.
enum class Flow { kNext, kBreak, kContinue };

class Evaluator {
 public:
  Evaluator(std::time_t now, size_t max_work_bytes) : now_(now), budget_(max_work_bytes) {}

  absl::StatusOr<Text> Render(const Program& program, const Dict& variables) {
    for (const char* name : {"dict", "namespace", "raise_exception", "range", "strftime_now"}) {
      top_.variables[name] = Function{name};
    }
    for (const auto& [name, value] : variables.entries()) top_.variables[name.view()] = value;
    Text out;
    const absl::Status status = RunBlock(program.body, top_, out).status();
    if (status.ok()) return out;
    return raised_ ? status : Annotate(status, absl::StrCat("line ", line_));
  }

 private:
  // Every recursion passes through here.
  template <typename Body>
  auto Step(size_t bytes, const Body& body) -> decltype(body()) {
    RETURN_IF_ERROR(budget_.Charge(kStepBytes + bytes));
    if (depth_ == kMaxEvaluationDepth) return Error("macros call each other too deeply");
    ++depth_;
    const absl::Cleanup leave = [this] { --depth_; };
    return body();
  }

  // Statements.

  absl::StatusOr<Flow> RunBlock(const Block& block, Scope& scope, Text& out) {
    return Step(0, [&]() -> absl::StatusOr<Flow> {
      for (const Statement& statement : block) {
        line_ = statement.line;
        RETURN_IF_ERROR(budget_.Charge(kStepBytes + statement.name.size()));
        ASSIGN_OR_RETURN(const Flow flow, Run(statement, scope, out));
        if (flow != Flow::kNext) return flow;
      }
      return Flow::kNext;
    });
  }

  absl::StatusOr<Flow> RunInside(const Block& block, const Scope& outer, Text& out) {
    Scope scope = {&outer};
    return RunBlock(block, scope, out);
  }

  // The text that a block prints.
  Result Capture(const Block& block, const Scope& outer) {
    Text text;
    RETURN_IF_ERROR(RunInside(block, outer, text).status());
    return Value(std::move(text));
  }

  absl::StatusOr<Flow> Run(const Statement& statement, Scope& scope, Text& out) {
    using enum Statement::Kind;
    switch (statement.kind) {
      case kIf:
        return RunIf(statement, scope, out);
      case kFor:
        return RunFor(statement, scope, out);
      case kScope:
        return RunInside(statement.blocks[0], scope, out);
      case kBreak:
        return Flow::kBreak;
      case kContinue:
        return Flow::kContinue;
      case kPrint:
        RETURN_IF_ERROR(Print(statement.expressions[0], scope, out));
        break;
      case kSet:
        RETURN_IF_ERROR(RunSet(statement, scope));
        break;
      case kMacro:
        scope.variables[statement.name] = Function{statement.name, &statement};
        break;
    }
    return Flow::kNext;
  }

  absl::Status Print(const Expression& expression, const Scope& scope, Text& out) {
    ASSIGN_OR_RETURN(const Value value, Evaluate(expression, scope));
    RETURN_IF_ERROR(budget_.Charge(value.weight()));
    ASSIGN_OR_RETURN(const Text text, ToText(value));
    out.Append(text);
    return CheckSize(out.size());
  }

  absl::StatusOr<Flow> RunIf(const Statement& statement, Scope& scope, Text& out) {
    for (size_t i = 0; i < statement.blocks.size(); ++i) {
      ASSIGN_OR_RETURN(const Value condition, Evaluate(statement.expressions[i], scope));
      if (condition.IsTrue()) return RunBlock(statement.blocks[i], scope, out);
    }
    return Flow::kNext;
  }

  // The list of items that pass the loop's condition.
  Result LoopItems(const Statement& statement, const Scope& scope) {
    ASSIGN_OR_RETURN(const Value source, Evaluate(statement.expressions[0], scope));
    ASSIGN_OR_RETURN(std::vector<Value> items, ItemsOf(source, budget_));
    if (statement.expressions.size() == 1) return Value(std::move(items));
    std::vector<Value> kept;
    for (Value& item : items) {
      Scope inner = {&scope};
      RETURN_IF_ERROR(Assign(statement.names, item, inner));
      ASSIGN_OR_RETURN(const Value condition, Evaluate(statement.expressions[1], inner));
      if (condition.IsTrue()) kept.push_back(std::move(item));
    }
    return Value(std::move(kept));
  }

  absl::StatusOr<Flow> RunFor(const Statement& statement, const Scope& scope, Text& out) {
    ASSIGN_OR_RETURN(const Value list, LoopItems(statement, scope));
    const std::vector<Value>& items = list.As<List>()->items;
    bool finished_a_pass = false;
    for (size_t i = 0; i < items.size(); ++i) {
      Scope inner = {&scope};  // What one pass assigns, the next does not see.
      inner.variables["loop"] = list.LoopAt(i);
      RETURN_IF_ERROR(Assign(statement.names, items[i], inner));
      ASSIGN_OR_RETURN(const Flow flow, RunBlock(statement.blocks[0], inner, out));
      if (flow == Flow::kBreak) break;
      finished_a_pass |= flow == Flow::kNext;
    }
    if (finished_a_pass || statement.blocks.size() == 1) return Flow::kNext;
    return RunInside(statement.blocks[1], scope, out);
  }

  absl::Status RunSet(const Statement& statement, Scope& scope) {
    ASSIGN_OR_RETURN(Value value, statement.blocks.empty()
                                      ? Evaluate(statement.expressions[0], scope)
                                      : Capture(statement.blocks[0], scope));
    if (statement.name.empty()) return Assign(statement.names, value, scope);
    ASSIGN_OR_RETURN(const Value target, Lookup(statement.name, scope));
    if (!target.Is<Namespace>()) return Error("'", statement.name, "' is not a namespace");
    target.As<Namespace>()->fields->Set(statement.names[0], std::move(value));
    return budget_.Charge(statement.names[0].size());
  }

  // With several names, unpacks `value`.
  absl::Status Assign(std::span<const std::string> names, const Value& value, Scope& scope) {
    if (names.size() == 1) {
      scope.variables[names[0]] = value;
      return budget_.Charge(names[0].size());
    }
    ASSIGN_OR_RETURN(const std::vector<Value> parts, ItemsOf(value, budget_));
    if (parts.size() != names.size()) {
      return Error("cannot unpack ", parts.size(), " values into ", names.size(), " names");
    }
    for (size_t i = 0; i < names.size(); ++i) {
      RETURN_IF_ERROR(Assign(names.subspan(i, 1), parts[i], scope));
    }
    return absl::OkStatus();
  }

  // Expressions.

  Result Lookup(std::string_view name, const Scope& innermost) {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      RETURN_IF_ERROR(budget_.Charge(name.size()));
      if (auto it = scope->variables.find(name); it != scope->variables.end()) return it->second;
    }
    return Value();
  }

  Result Evaluate(const Expression& expression, const Scope& scope) {
    ASSIGN_OR_RETURN(Value value,
                     Step(expression.name.size(), [&] { return Compute(expression, scope); }));
    RETURN_IF_ERROR(CheckSize(value.weight()));
    if (value.depth() > kMaxNesting) return Error("a value is nested too deeply");
    return value;
  }

  Result Compute(const Expression& expression, const Scope& scope) {
    using enum Expression::Kind;
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.kind) {
      case kLiteral:
        return expression.literal;
      case kVariable:
        return Lookup(expression.name, scope);
      case kAnd:
      case kOr: {
        ASSIGN_OR_RETURN(Value left, Evaluate(operands[0], scope));
        if (left.IsTrue() == (expression.kind == kOr)) return left;
        return Evaluate(operands[1], scope);
      }
      case kConditional: {
        ASSIGN_OR_RETURN(const Value condition, Evaluate(operands[1], scope));
        return Evaluate(operands[condition.IsTrue() ? 0 : 2], scope);
      }
      case kComparison:
        return Compare(expression, scope);
      default:
        break;
    }
    std::vector<Value> values;
    values.reserve(operands.size());
    for (const Expression& operand : operands) {
      ASSIGN_OR_RETURN(values.emplace_back(), Evaluate(operand, scope));
    }
    return Combine(expression, std::move(values), scope);
  }

  Result Compare(const Expression& chain, const Scope& scope) {
    ASSIGN_OR_RETURN(Value left, Evaluate(chain.operands[0], scope));
    for (size_t i = 0; i < chain.labels.size(); ++i) {
      ASSIGN_OR_RETURN(Value right, Evaluate(chain.operands[i + 1], scope));
      ASSIGN_OR_RETURN(const bool holds, ApplyComparison(chain.labels[i], left, right, budget_));
      if (!holds) return false;
      left = std::move(right);
    }
    return true;
  }

  // For the kinds that evaluate all their operands.
  Result Combine(const Expression& expression, std::vector<Value> values, const Scope& scope) {
    using enum Expression::Kind;
    switch (expression.kind) {
      case kList:
      case kTuple:
        return List{std::move(values), expression.kind == kTuple};
      case kDict:
        return MakeDict(values);
      case kNot:
        return !values[0].IsTrue();
      case kBinary:
        return ApplyBinary(expression.name, values[0], values[1], budget_);
      case kAttribute:
      case kItem:
      case kSlice:
        return Subscript(expression, values);
      default:
        return Invoke(expression, std::move(values), scope);
    }
  }

  Result MakeDict(const std::vector<Value>& keys_and_values) {
    Dict dict;
    for (size_t i = 0; i < keys_and_values.size(); i += 2) {
      const auto* key = keys_and_values[i].As<Text>();
      if (key == nullptr) return Error("dict keys other than strings are not supported");
      RETURN_IF_ERROR(budget_.Charge(key->size()));
      dict.Set(*key, keys_and_values[i + 1]);
    }
    return Value(std::move(dict));
  }

  Result Subscript(const Expression& expression, const std::vector<Value>& values) {
    if (values[0].Is<Undefined>()) {
      const std::string& name = expression.operands[0].name;
      return Error(name.empty() ? "an item" : absl::StrCat("'", name, "'"), " is undefined");
    }
    if (values.size() == 1) return GetField(values[0], expression.name);
    if (values.size() == 2) return GetItem(values[0], values[1], budget_);
    return GetSlice(values[0], values[1], values[2], values[3], budget_);
  }

  // Calls.

  Result Invoke(const Expression& call, std::vector<Value> values, const Scope& scope) {
    Arguments arguments;
    const size_t unnamed = values.size() - call.labels.size();
    for (size_t i = 0; i < call.labels.size(); ++i) {
      RETURN_IF_ERROR(budget_.Charge(call.labels[i].size()));
      arguments.named.Set(call.labels[i], std::move(values[unnamed + i]));
    }
    const bool has_self = call.kind != Expression::Kind::kCall;
    arguments.positional.assign(values.begin() + has_self, values.begin() + unnamed);
    if (has_self) return Named(call.name, InvokeOn(call, values[0], arguments));

    ASSIGN_OR_RETURN(const Value callee, Lookup(call.name, scope));
    const auto* function = callee.As<Function>();
    if (function == nullptr) return Error("'", call.name, "' is not a function or macro");
    if (function->definition != nullptr) return InvokeMacro(*function->definition, arguments);
    if (function->name == "raise_exception") return Raise(arguments);
    return Named(call.name, InvokeFunction(function->name, std::move(arguments)));
  }

  static Result Named(std::string_view name, Result result) {
    if (result.ok()) return result;
    return Annotate(result.status(), absl::StrCat("'", name, "'"));
  }

  Result InvokeOn(const Expression& call, const Value& self, const Arguments& arguments) {
    using enum Expression::Kind;
    if (call.kind == kMethod) return CallMethod(call.name, self, arguments, budget_);
    if (call.kind == kFilter) return ApplyFilter(call.name, self, arguments, budget_);
    return ApplyTest(call.name, self, arguments.positional, budget_);
  }

  Result InvokeFunction(std::string_view name, Arguments arguments) {
    if (name != "dict" && name != "namespace") return CallFunction(name, arguments, now_, budget_);
    if (!arguments.positional.empty()) return Error("takes only keyword arguments");
    if (name == "dict") return Value(std::move(arguments.named));
    return Namespace{&namespaces_.emplace_back(std::move(arguments.named))};
  }

  absl::Status Raise(const Arguments& arguments) {
    ASSIGN_OR_RETURN(const auto values, Bind(std::vector<std::string>{"message"}, arguments));
    ASSIGN_OR_RETURN(const Text message, ToText(values[0]));
    raised_ = true;
    return Error(message.view());
  }

  Result InvokeMacro(const Statement& macro, const Arguments& arguments) {
    ASSIGN_OR_RETURN(std::vector<Value> values, Bind(macro.names, arguments));
    Scope scope = {&top_};
    for (size_t i = 0; i < values.size(); ++i) {
      if (i >= arguments.positional.size() && arguments.named.Find(macro.names[i]) == nullptr) {
        ASSIGN_OR_RETURN(values[i], Evaluate(macro.expressions[i], scope));
      }
      RETURN_IF_ERROR(Assign({&macro.names[i], 1}, values[i], scope));
    }
    const int caller_line = line_;
    ASSIGN_OR_RETURN(Value text, Capture(macro.blocks[0], scope));
    line_ = caller_line;
    return text;
  }

  const std::time_t now_;
  Scope top_;
  std::deque<Dict> namespaces_;
  Budget budget_;
  int depth_ = 0;
  int line_ = 0;
  bool raised_ = false;
};

}  // namespace

absl::StatusOr<Text> Render(const Program& program, const Dict& variables, std::time_t now,
                            size_t max_work_bytes) {
  return Evaluator(now, max_work_bytes).Render(program, variables);
}

}  // namespace baton::jinja
