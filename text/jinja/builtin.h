// How filters, methods and functions are called.
#pragma once

#include <ctime>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "text/jinja/budget.h"
#include "text/jinja/value.h"

namespace baton::jinja {

struct Arguments {
  std::vector<Value> positional;
  Dict named;
};

// One value for each parameter, undefined where the caller gave none.
absl::StatusOr<std::vector<Value>> Bind(std::span<const std::string> parameters,
                                        const Arguments& arguments);

// What the body of a builtin sees.
struct Call {
  // The argument at `index`. If it was left out or is none, the empty text or `fallback`.
  absl::StatusOr<Text> String(size_t index) const;
  absl::StatusOr<int64_t> Integer(size_t index, int64_t fallback) const;
  bool Has(size_t index) const;

  const Value& self;  // A filter's input or a method's object.
  std::vector<Value> arguments;
  Budget& budget;
};

struct Builtin {
  std::vector<std::string> parameters;
  absl::StatusOr<Value> (*body)(const Call& call);
  // If not, a call is charged the weight of its inputs and its result.
  bool constant_time = false;
};

using BuiltinTable = absl::flat_hash_map<std::string_view, Builtin>;

absl::StatusOr<Value> CallBuiltin(const BuiltinTable& table, std::string_view name,
                                  const Value& self, const Arguments& arguments, Budget& budget);

// self.name(arguments), for the methods of str and dict that change nothing.
absl::StatusOr<Value> CallMethod(std::string_view name, const Value& self,
                                 const Arguments& arguments, Budget& budget);

// input | name(arguments). Where Jinja gives a generator, this gives a list.
absl::StatusOr<Value> ApplyFilter(std::string_view name, const Value& input,
                                  const Arguments& arguments, Budget& budget);

// input is name(arguments)
absl::StatusOr<bool> ApplyTest(std::string_view name, const Value& input,
                               std::span<const Value> arguments, Budget& budget);

// name(arguments), for range and transformers' strftime_now.
absl::StatusOr<Value> CallFunction(std::string_view name, const Arguments& arguments,
                                   std::time_t now, Budget& budget);

// The part of ApplyFilter()'s table that takes its input as one value, not as items.
BuiltinTable ScalarFilters();

}  // namespace baton::jinja
