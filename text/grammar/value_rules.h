// What a conjunction of schemas asks of a value, type by type. Its unions are left aside.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/char_dfa.h"
#include "text/grammar/numbers.h"
#include "text/grammar/schema_reader.h"
#include "text/grammar/value_types.h"

namespace baton::grammar {

// The types that a validator would take.
Types AcceptedTypes(const Conjunction& all);
// Those to write. Where no `type` is given, keywords such as `properties` show which was meant.
Types WrittenTypes(const Conjunction& all);

// The values that `enum` and `const` leave, or nothing if there is neither.
std::optional<std::vector<const Json*>> ListedValues(const Conjunction& all, Budget& budget);
// Equal for scalars that a validator takes as equal.
std::string Identity(const Json& value);

NumberRules ReadNumberRules(const Conjunction& all, bool integer);

struct StringRules {
  auto operator<=>(const StringRules&) const = default;

  std::vector<std::string_view> patterns;
  std::vector<std::string_view> formats;
  int min_length = 0;
  int max_length = kUnbounded;
};
StringRules ReadStringRules(const Conjunction& all);
CharDfa DfaOfStrings(const StringRules& rules, Budget& budget);

// The schemas of an object's member, where no patternProperties apply.
Schemas SchemasOfProperty(const Conjunction& all, std::string_view name);

}  // namespace baton::grammar
