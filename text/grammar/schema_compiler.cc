#include "text/grammar/schema_compiler.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "text/grammar/one_of.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema_reader.h"
#include "text/grammar/value_rules.h"

namespace baton::grammar {
namespace {

constexpr std::string_view kArrayKeywords[] = {"items", "prefixItems", "minItems", "maxItems"};
constexpr std::string_view kObjectKeywords[] = {
    "properties",    "required",      "additionalProperties", "patternProperties",
    "propertyNames", "minProperties", "maxProperties"};

int Less(int max, int count) { return max == kUnbounded ? max : max - count; }

// What one schema says of an array's items, in the spelling of any draft.
struct ItemSchemas {
  explicit ItemSchemas(const Json& schema) : rest(Keyword(schema, "items")) {
    if (rest != nullptr && rest->kind == Json::Kind::kArray) {
      first = rest->items;
      rest = Keyword(schema, "additionalItems");
    } else if (const Json* prefix = Keyword(schema, "prefixItems")) {
      first = prefix->items;
    }
  }

  std::span<const Json> first;
  const Json* rest;
};

// Each conjunction gets one rule, which is defined later than it is first used. So recursion in a
// schema, however deep, is none in here.
class SchemaCompiler {
 public:
  SchemaCompiler(const Json& root, Builder& builder, JsonRules& rules)
      : root_(root), builder_(builder), budget_(builder.budget()), json_(rules) {}

  NodeId Compile() {
    const NodeId root = RuleOf(Schemas{&root_});
    while (!undefined_.empty() && budget_.ok()) {
      const auto [all, rule] = std::move(undefined_.front());
      undefined_.pop_front();
      for (const NodeId choice : Choices(all)) builder_.AddCall(rule, choice, Builder::kEnd);
    }
    return root;
  }

 private:
  NodeId RuleOf(const Schemas& schemas) { return RuleOf(reader_.Read(schemas)); }
  NodeId RuleOf(const Conjunction& all) {
    const auto [it, is_new] = rules_.try_emplace(all);
    if (is_new) undefined_.emplace_back(all, it->second = builder_.NewNode());
    return it->second;
  }

  std::vector<NodeId> Choices(const Conjunction& all) {
    if (all.is_false) return {};
    if (!all.unions.empty()) return Alternatives(all);
    if (const auto values = ListedValues(all, budget_)) return {Listed(all, *values)};
    const Types types = WrittenTypes(all);
    std::vector<NodeId> choices;
    if (types & kObject) choices.push_back(Object(all));
    if (types & kArray) choices.push_back(Array(all));
    if (types & kString) choices.push_back(json_.String(ReadStringRules(all)));
    if (types & kNumber)
      choices.push_back(json_.Number(ReadNumberRules(all, !(types & kFraction))));
    if (types & kBoolean) choices.push_back(json_.Words({"true", "false"}));
    if (types & kNull) choices.push_back(json_.Words({"null"}));
    return choices;
  }

  std::vector<NodeId> Alternatives(Conjunction all) {
    const Json& list = *all.unions.front();
    all.unions.erase(all.unions.begin());
    std::vector<Conjunction> alternatives;
    alternatives.reserve(list.items.size());
    for (const Json& item : list.items) alternatives.push_back(reader_.Read({&item}, all));
    Schemas tag;
    if (list.key == "oneOf") {
      const Exclusion exclusion = FindExclusion(alternatives, reader_);
      if (!exclusion.holds) {
        reader_.Refuse(list,
                       "is supported only where types, constants or a tag property tell the "
                       "alternatives apart: use anyOf");
      }
      if (exclusion.tag != nullptr) tag = {&Requiring(exclusion.tag->key)};
    }
    std::vector<NodeId> choices;
    choices.reserve(alternatives.size());
    for (const Conjunction& one : alternatives) choices.push_back(RuleOf(reader_.Read(tag, one)));
    return choices;
  }

  const Json& Requiring(const std::string& name) {
    budget_.Spend(std::ssize(name));
    const auto [it, is_new] = requiring_.try_emplace(name);
    if (is_new) it->second = *ParseJson(absl::StrCat(R"({"required":[)", QuoteJson(name), "]}"));
    return it->second;
  }

  NodeId Listed(const Conjunction& all, const std::vector<const Json*>& values) {
    std::optional<CharDfa> numbers;
    if (const NumberRules rules = ReadNumberRules(all, false); !rules.limits.empty()) {
      numbers = DfaOfNumbers(rules, budget_);
    }
    const CharDfa strings = DfaOfStrings(ReadStringRules(all), budget_);
    std::vector<std::string> words;
    for (const Json* value : values) {
      const Types type = TypeOf(*value);
      if (type == kArray) RefuseBesideList(all, kArrayKeywords);
      if (type == kObject) RefuseBesideList(all, kObjectKeywords);
      if (type == kString && !strings.Matches(value->text)) continue;
      if ((type & kNumber) && numbers && !numbers->Matches(PlainDecimal(*value))) continue;
      words.push_back(value->Dump());
    }
    return json_.Words(std::move(words));
  }

  void RefuseBesideList(const Conjunction& all, std::span<const std::string_view> keywords) {
    if (!budget_.Spend(std::ssize(keywords) * std::ssize(all.schemas))) return;
    for (const std::string_view keyword : keywords) {
      for (const Json* value : all.All(keyword)) {
        reader_.Refuse(*value, "is not supported beside enum or const");
      }
    }
  }

  NodeId Array(const Conjunction& all) {
    std::vector<ItemSchemas> items;
    int fixed = 0;
    for (const Json* schema : all.schemas) {
      fixed = std::max<int>(fixed, items.emplace_back(*schema).first.size());
      const Json* prefix = Keyword(*schema, "prefixItems");
      if (prefix != nullptr && items.back().first.data() != prefix->items.data()) {
        reader_.Refuse(*prefix, "is not supported beside an array of items");
      }
    }
    const auto rule_of_item = [&](size_t index) {
      Schemas schemas;
      for (const auto& [first, rest] : items) {
        const Json* own = index < first.size() ? &first[index] : rest;
        if (own != nullptr) schemas.push_back(own);
      }
      return RuleOf(schemas);
    };
    const int min = all.Min("minItems");
    const int max = all.Max("maxItems");
    Container array{.may_be_empty = min == 0,
                    .other = rule_of_item(fixed),
                    .min_others = min - fixed,
                    .max_others = Less(max, fixed)};
    for (int i = 0; i < std::min(fixed, max) && budget_.ok(); ++i) {
      array.entries.push_back(
          {.rule = rule_of_item(i), .may_be_skipped = false, .may_be_last = i + 1 >= min});
    }
    return json_.Array(array);
  }

  NodeId Object(const Conjunction& all) {
    absl::flat_hash_set<std::string_view> required;
    absl::flat_hash_set<std::string_view> named;
    std::vector<std::string> names;
    const auto add_name = [&](const std::string& name) {
      if (budget_.Spend(1 + std::ssize(name)) && named.insert(name).second) names.push_back(name);
    };
    for (const Json* properties : all.All("properties")) {
      for (const Json& property : properties->items) add_name(property.key);
    }
    for (const Json* list : all.All("required")) {
      for (const Json& name : list->items) {
        add_name(name.text);
        required.insert(name.text);
      }
    }
    const int min = all.Min("minProperties");
    const int max = all.Max("maxProperties");
    // Nothing keeps a key that the schema does not name from coming twice.
    if (min > std::max<int>(1, required.size())) {
      reader_.Refuse(*all.All("minProperties").front(), "is not supported above 1");
    }
    if (max < std::ssize(names)) {
      reader_.Refuse(*all.All("maxProperties").front(), "is not supported below the named ones");
    }

    const CharDfa keys = Keys(all);
    Container object{.may_be_empty = min == 0 && required.empty()};
    size_t missing = required.size();
    for (const std::string& name : names) {
      const bool is_required = required.contains(name);
      if (is_required) --missing;
      const NodeId value =
          keys.Matches(name) ? RuleOf(SchemasOfProperty(all, name)) : builder_.NewNode();
      object.entries.push_back({.rule = json_.Member(name, value),
                                .may_be_skipped = !is_required,
                                .may_be_last = missing == 0});
    }
    if (const std::optional<NodeId> other = OtherMember(all, keys, names)) {
      object.other = *other;
      object.max_others = Less(max, static_cast<int>(names.size()));
    }
    return json_.Object(object);
  }

  // The keys that propertyNames allows.
  CharDfa Keys(const Conjunction& all) {
    const Schemas schemas = all.All("propertyNames");
    const Conjunction key = reader_.Read(schemas);
    if (!key.unions.empty()) reader_.Refuse(*key.unions.front(), "is not supported for keys");
    if (!(AcceptedTypes(key) & kString)) return {};
    CharDfa keys = DfaOfStrings(ReadStringRules(key), budget_);
    const auto values = ListedValues(key, budget_);
    if (!values) return keys;
    std::vector<std::string> words;
    for (const Json* value : *values) {
      if (TypeOf(*value) == kString) words.push_back(value->text);
    }
    return Intersect(keys, DfaOfWords(std::move(words), budget_), budget_);
  }

  // The rule of a member that has none of `names`, if such are wanted.
  std::optional<NodeId> OtherMember(const Conjunction& all, CharDfa keys,
                                    const std::vector<std::string>& names) {
    Schemas schemas;
    for (const Json* schema : all.schemas) {
      const Json* other = Keyword(*schema, "additionalProperties");
      const Json* patterns = Keyword(*schema, "patternProperties");
      if (patterns != nullptr && !patterns->items.empty()) {
        if (patterns->items.size() > 1 || !names.empty()) {
          reader_.Refuse(*patterns, "is supported only with one pattern and no named property");
        }
        other = &patterns->items.front();
        keys = Intersect(keys, DfaOfRegex(other->key, Anchoring::kAnywhere, budget_), budget_);
      }
      if (other != nullptr) schemas.push_back(other);
    }
    const Conjunction value = reader_.Read(schemas);
    if (value.is_false || (schemas.empty() && all.Has("properties"))) return std::nullopt;
    keys = Intersect(keys, Complement(DfaOfWords(names, budget_)), budget_);
    return json_.Member(json_.String(keys), RuleOf(value));
  }

  const Json& root_;
  Builder& builder_;
  Budget& budget_;
  JsonRules& json_;
  SchemaReader reader_{root_, budget_};
  absl::flat_hash_map<Conjunction, NodeId> rules_;
  std::deque<std::pair<Conjunction, NodeId>> undefined_;
  std::map<std::string, Json> requiring_;
};

}  // namespace

NodeId CompileSchema(const Json& schema, Builder& builder, JsonRules& rules) {
  return SchemaCompiler(schema, builder, rules).Compile();
}

}  // namespace baton::grammar
