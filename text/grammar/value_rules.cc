#include "text/grammar/value_rules.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "text/grammar/formats.h"
#include "text/grammar/regex.h"

namespace baton::grammar {
namespace {

using Relation = NumberRules::Relation;

constexpr std::pair<std::string_view, Relation> kLimits[] = {{"minimum", Relation::kAtLeast},
                                                             {"exclusiveMinimum", Relation::kAbove},
                                                             {"maximum", Relation::kAtMost},
                                                             {"exclusiveMaximum", Relation::kBelow},
                                                             {"multipleOf", Relation::kMultipleOf}};

// No reply is this long in practice, so a longer limit is met by this one at less cost.
constexpr int kLongestPatternedString = 1024;

// Whether `dfa` accepts no text of more than `length` characters, as far as its shape shows.
bool IsWithin(const CharDfa& dfa, int length, Budget& budget) {
  absl::flat_hash_set<int> reached = {0};
  for (int i = 0; i <= length && !reached.empty() && budget.ok(); ++i) {
    absl::flat_hash_set<int> next;
    for (const int state : reached) {
      for (const CharDfa::Edge& edge : dfa.states[state].edges) next.insert(edge.to);
      budget.Spend(1 + std::ssize(dfa.states[state].edges));
    }
    reached = std::move(next);
  }
  return reached.empty();
}

}  // namespace

Types AcceptedTypes(const Conjunction& all) {
  Types types = all.is_false ? 0 : kAllTypes;
  for (const Json* schema : all.schemas) {
    const Json* type = Keyword(*schema, "type");
    if (type == nullptr) continue;
    Types named = TypesNamed(type->text);
    for (const Json& name : type->items) named |= TypesNamed(name.text);
    const Json* nullable = Keyword(*schema, "nullable");
    if (nullable != nullptr && nullable->text == "true") named |= kNull;
    types &= named;
  }
  return types;
}

Types WrittenTypes(const Conjunction& all) {
  if (all.is_false || all.Has("type")) return AcceptedTypes(all);
  Types meant = 0;
  if (all.Has("properties") || all.Has("additionalProperties")) meant |= kObject;
  if (all.Has("items") || all.Has("prefixItems")) meant |= kArray;
  if (ReadStringRules(all) != StringRules()) meant |= kString;
  if (!ReadNumberRules(all, false).limits.empty()) meant |= kNumber;
  return meant != 0 ? meant : kAllTypes;
}

std::string Identity(const Json& value) {
  return value.kind == Json::Kind::kNumber ? PlainDecimal(value) : value.Dump();
}

std::optional<std::vector<const Json*>> ListedValues(const Conjunction& all, Budget& budget) {
  std::vector<std::span<const Json>> lists;
  for (const Json* value : all.All("const")) lists.emplace_back(value, 1);
  for (const Json* values : all.All("enum")) lists.emplace_back(values->items);
  if (lists.empty()) return std::nullopt;
  absl::flat_hash_map<std::string, size_t> lists_passed;
  std::vector<const Json*> common;
  if (!budget.ok()) return common;
  const Types types = AcceptedTypes(all);
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const Json& value : lists[i]) {
      std::string identity = Identity(value);
      if (!budget.Spend(8 + std::ssize(identity))) return common;
      size_t& passed = lists_passed[std::move(identity)];
      if (passed != i) continue;
      ++passed;
      if (passed == lists.size() && (TypeOf(value) & types) != 0) common.push_back(&value);
    }
  }
  return common;
}

NumberRules ReadNumberRules(const Conjunction& all, bool integer) {
  NumberRules rules{.integer = integer};
  for (const auto& [keyword, relation] : kLimits) {
    for (const Json* value : all.All(keyword)) {
      rules.limits.push_back({relation, PlainDecimal(*value)});
    }
  }
  for (const Json* name : all.All("format")) {
    const Format format = *FindFormat(name->text);
    if (format.min.empty()) continue;
    rules.limits.push_back({Relation::kAtLeast, std::string(format.min)});
    rules.limits.push_back({Relation::kAtMost, std::string(format.max)});
  }
  return rules;
}

StringRules ReadStringRules(const Conjunction& all) {
  StringRules rules{.min_length = all.Min("minLength"), .max_length = all.Max("maxLength")};
  for (const Json* pattern : all.All("pattern")) rules.patterns.emplace_back(pattern->text);
  for (const Json* name : all.All("format")) {
    if (!FindFormat(name->text)->pattern.empty()) rules.formats.emplace_back(name->text);
  }
  return rules;
}

CharDfa DfaOfStrings(const StringRules& rules, Budget& budget) {
  CharDfa dfa = DfaOfLength(rules.min_length, kUnbounded, budget);
  for (const std::string_view pattern : rules.patterns) {
    dfa = Intersect(dfa, DfaOfRegex(pattern, Anchoring::kAnywhere, budget), budget);
  }
  for (const std::string_view name : rules.formats) {
    dfa = Intersect(dfa, DfaOfRegex(FindFormat(name)->pattern, Anchoring::kWhole, budget), budget);
  }
  if (rules.max_length == kUnbounded) return dfa;
  const int max = std::min(rules.max_length, std::max(rules.min_length, kLongestPatternedString));
  if (IsWithin(dfa, max, budget)) return dfa;
  return Intersect(dfa, DfaOfLength(0, max, budget), budget);
}

Schemas SchemasOfProperty(const Conjunction& all, std::string_view name) {
  Schemas schemas;
  for (const Json* schema : all.schemas) {
    const Json* properties = Keyword(*schema, "properties");
    const Json* own = properties == nullptr ? nullptr : properties->Find(name);
    if (own == nullptr) own = Keyword(*schema, "additionalProperties");
    if (own != nullptr) schemas.push_back(own);
  }
  return schemas;
}

}  // namespace baton::grammar
