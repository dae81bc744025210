// Ways into a string, list, dict, namespace or loop.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "text/jinja/budget.h"
#include "text/jinja/value.h"

namespace baton::jinja {

// object.name. Undefined if there is no such field.
Value GetField(const Value& object, std::string_view name);

// object[key]. Undefined if there is no such item.
absl::StatusOr<Value> GetItem(const Value& object, const Value& key, Budget& budget);

// object[start:stop:step]. A bound that was left out is undefined or none.
absl::StatusOr<Value> GetSlice(const Value& object, const Value& start, const Value& stop,
                               const Value& step, Budget& budget);

// What a loop over `object` visits: a string's characters, a list's items or a dict's keys.
absl::StatusOr<std::vector<Value>> ItemsOf(const Value& object, Budget& budget);

// A (key, value) tuple for each entry.
std::vector<Value> PairsOf(const Dict& dict);

}  // namespace baton::jinja
