#include "text/jinja/builtin.h"

#include "base/status.h"

namespace baton::jinja {

absl::StatusOr<std::vector<Value>> Bind(std::span<const std::string> parameters,
                                        const Arguments& arguments) {
  if (arguments.positional.size() > parameters.size()) return Error("too many arguments");
  std::vector<Value> values = arguments.positional;
  size_t bound = values.size();
  for (const std::string& parameter : parameters.subspan(values.size())) {
    const Value* named = arguments.named.Find(parameter);
    values.push_back(named != nullptr ? *named : Value());
    if (named != nullptr) ++bound;
  }
  if (bound < arguments.positional.size() + arguments.named.entries().size()) {
    return Error("a keyword argument is unknown or given twice");
  }
  return values;
}

bool Call::Has(size_t index) const {
  return !arguments[index].Is<Undefined>() && !arguments[index].Is<None>();
}

absl::StatusOr<Text> Call::String(size_t index) const {
  if (!Has(index)) return Text();
  if (const auto* text = arguments[index].As<Text>()) return *text;
  return Error("needs a string, not ", arguments[index].TypeName());
}

absl::StatusOr<int64_t> Call::Integer(size_t index, int64_t fallback) const {
  if (!Has(index)) return fallback;
  if (const std::optional<int64_t> number = arguments[index].ToInteger()) return *number;
  return Error("needs an integer, not ", arguments[index].TypeName());
}

absl::StatusOr<Value> CallBuiltin(const BuiltinTable& table, std::string_view name,
                                  const Value& self, const Arguments& arguments, Budget& budget) {
  const auto it = table.find(name);
  if (it == table.end()) return Error("is unknown or not supported");
  const Builtin& builtin = it->second;
  ASSIGN_OR_RETURN(std::vector<Value> values, Bind(builtin.parameters, arguments));
  const Call call = {self, std::move(values), budget};
  ASSIGN_OR_RETURN(Value result, builtin.body(call));
  if (builtin.constant_time) return result;
  size_t work = self.weight() + result.weight();
  for (const Value& argument : call.arguments) work += argument.weight();
  RETURN_IF_ERROR(budget.Charge(work));
  return result;
}

}  // namespace baton::jinja
