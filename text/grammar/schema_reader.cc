#include "text/grammar/schema_reader.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/percent.h"
#include "text/grammar/formats.h"
#include "text/grammar/value_types.h"
#include "text/utf8.h"

namespace baton::grammar {
namespace {

using Kind = Json::Kind;

// Every look-up of a keyword goes through all of a conjunction's schemas.
constexpr size_t kMaxConjuncts = 64;
constexpr size_t kMaxQuotedBytes = 200;

template <Kind kind>
bool Is(const Json& value) {
  return value.kind == kind;
}
template <Kind kind, bool (*is_item)(const Json&)>
bool IsAll(const Json& value) {
  return value.kind == kind && std::ranges::all_of(value.items, is_item);
}
bool IsAny(const Json& /*value*/) { return true; }
bool IsSchema(const Json& value) { return Is<Kind::kObject>(value) || Is<Kind::kBoolean>(value); }
bool IsItems(const Json& value) { return IsSchema(value) || IsAll<Kind::kArray, IsSchema>(value); }
bool IsFalse(const Json& value) { return Is<Kind::kBoolean>(value) && value.text == "false"; }
bool IsCount(const Json& value) {
  return Is<Kind::kNumber>(value) && value.number >= 0 && value.number == std::floor(value.number);
}
bool IsTypeName(const Json& value) { return Is<Kind::kString>(value) && TypesNamed(value.text); }
bool IsType(const Json& value) {
  constexpr size_t kNumTypes = 7;
  return IsTypeName(value) ||
         (value.items.size() <= kNumTypes && IsAll<Kind::kArray, IsTypeName>(value));
}
bool IsFormat(const Json& value) { return Is<Kind::kString>(value) && FindFormat(value.text); }

struct Form {
  bool (*holds)(const Json&);
  std::string_view complaint;
  bool is_about_value = true;  // False for an annotation, and for what only leads to other schemas.
};
using Forms = absl::flat_hash_map<std::string_view, Form>;

Forms MakeForms() {
  Forms forms;
  const auto add = [&forms](std::string_view keywords, const Form& form) {
    for (const std::string_view keyword : absl::StrSplit(keywords, ' ')) forms[keyword] = form;
  };
  add("$schema $id $comment $defs definitions title description default examples example "
      "deprecated readOnly writeOnly discriminator contentMediaType strict",
      {IsAny, "", false});
  add("$ref", {Is<Kind::kString>, "must be a string", false});
  add("allOf anyOf oneOf", {IsAll<Kind::kArray, IsSchema>, "must be an array of schemas", false});
  add("type", {IsType, "must name JSON types"});
  add("nullable", {Is<Kind::kBoolean>, "must be a boolean"});
  add("const", {IsAny, ""});
  add("enum", {Is<Kind::kArray>, "must be an array"});
  add("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
      {Is<Kind::kNumber>, "must be a number"});
  add("minLength maxLength minItems maxItems minProperties maxProperties",
      {IsCount, "must be a whole number from 0 up"});
  add("pattern", {Is<Kind::kString>, "must be a string"});
  add("format", {IsFormat, "names no supported format"});
  add("items", {IsItems, "must be a schema or an array of schemas"});
  add("prefixItems", {IsAll<Kind::kArray, IsSchema>, "must be an array of schemas"});
  add("uniqueItems", {IsFalse, "is not supported", false});
  add("additionalItems additionalProperties propertyNames", {IsSchema, "must be a schema"});
  add("properties patternProperties",
      {IsAll<Kind::kObject, IsSchema>, "must be an object of schemas"});
  add("required", {IsAll<Kind::kArray, Is<Kind::kString>>, "must be an array of strings"});
  return forms;
}

bool IsAbsent(const Json& keyword) { return Is<Kind::kNull>(keyword) && keyword.key != "const"; }

// The JSON pointer from `value` to the object that has `member`.
std::optional<std::string> PlaceOf(const Json& member, const Json& value) {
  for (size_t i = 0; i < value.items.size(); ++i) {
    const Json& item = value.items[i];
    if (&item == &member) return "";
    if (const std::optional<std::string> rest = PlaceOf(member, item)) {
      return absl::StrCat("/", Is<Kind::kObject>(value) ? item.key : absl::StrCat(i), *rest);
    }
  }
  return std::nullopt;
}

std::string Brief(std::string_view text) {
  return EscapeJson(ToValidUtf8(text.substr(0, kMaxQuotedBytes)));
}

void AddOnce(const Json* value, std::vector<const Json*>& values) {
  if (value != nullptr && std::ranges::count(values, value) == 0) values.push_back(value);
}

int CountOf(const Json& number) { return std::min<double>(number.number, kUnbounded - 1); }

}  // namespace

const Json* Keyword(const Json& schema, std::string_view keyword) {
  const Json* value = schema.Find(keyword);
  return value == nullptr || IsAbsent(*value) ? nullptr : value;
}

std::vector<const Json*> Conjunction::All(std::string_view keyword) const {
  std::vector<const Json*> values;
  for (const Json* schema : schemas) AddOnce(Keyword(*schema, keyword), values);
  return values;
}

int Conjunction::Min(std::string_view keyword) const {
  int min = 0;
  for (const Json* value : All(keyword)) min = std::max(min, CountOf(*value));
  return min;
}

int Conjunction::Max(std::string_view keyword) const {
  int max = kUnbounded;
  for (const Json* value : All(keyword)) max = std::min(max, CountOf(*value));
  return max;
}

Conjunction SchemaReader::Read(const Schemas& schemas, Conjunction base) {
  absl::flat_hash_set<const Json*> seen;
  Schemas stack(schemas.rbegin(), schemas.rend());
  while (!stack.empty() && budget_.Spend(4)) {
    const Json& schema = *stack.back();
    stack.pop_back();
    if (!seen.insert(&schema).second) continue;
    if (!IsSchema(schema)) budget_.Fail("a schema must be an object or a boolean");
    base.is_false |= IsFalse(schema);
    if (CheckKeywords(schema)) AddOnce(&schema, base.schemas);
    if (!budget_.ok()) break;
    AddOnce(Keyword(schema, "anyOf"), base.unions);
    AddOnce(Keyword(schema, "oneOf"), base.unions);
    if (base.schemas.size() + base.unions.size() > kMaxConjuncts) budget_.FailAsTooComplex();
    if (const Json* all = Keyword(schema, "allOf")) {
      for (const Json& part : std::views::reverse(all->items)) stack.push_back(&part);
    }
    if (const Json* ref = Keyword(schema, "$ref")) stack.push_back(Resolve(*ref));
  }
  // Pays for the caller's look-ups too.
  const int64_t size = std::ssize(base.schemas) + std::ssize(base.unions);
  if (!budget_.Spend(32 * (size + 1))) return {.is_false = true};
  return base;
}

void SchemaReader::Refuse(const Json& keyword, std::string_view complaint) {
  if (!budget_.ok()) return;
  const std::string value =
      Is<Kind::kString>(keyword) ? absl::StrCat(": \"", Brief(keyword.text), "\"") : "";
  budget_.Fail(absl::StrCat("\"", Brief(keyword.key), "\"", value, " at #",
                            Brief(PlaceOf(keyword, root_).value_or("")), " ", complaint));
}

bool SchemaReader::CheckKeywords(const Json& schema) {
  static const auto* const kForms = new Forms(MakeForms());
  bool is_about_value = false;
  for (const Json& keyword : schema.items) {
    if (!budget_.Spend(1 + std::ssize(keyword.key) / 16)) break;
    if (IsAbsent(keyword) || keyword.key.starts_with("x-")) continue;
    const auto it = kForms->find(keyword.key);
    if (it == kForms->end()) {
      Refuse(keyword, "is not supported");
      continue;
    }
    const Form& form = it->second;
    if (form.holds != IsAny) budget_.Spend(std::ssize(keyword.items) + std::ssize(keyword.text));
    if (!form.holds(keyword)) Refuse(keyword, form.complaint);
    is_about_value |= form.is_about_value;
  }
  return is_about_value;
}

const Json* SchemaReader::Resolve(const Json& ref) {
  if (ref.text == "#") return &root_;
  if (!ref.text.starts_with("#/")) {
    Refuse(ref, "is not supported: a reference must begin with #/");
    return &root_;
  }
  const Json* value = &root_;
  const std::string pointer = PercentDecoded(std::string_view(ref.text).substr(2));
  for (const std::string_view step : absl::StrSplit(pointer, '/')) {
    size_t index = 0;
    const bool is_item =
        Is<Kind::kArray>(*value) && absl::SimpleAtoi(step, &index) && index < value->items.size();
    value = is_item ? &value->items[index]
                    : value->Find(absl::StrReplaceAll(step, {{"~1", "/"}, {"~0", "~"}}));
    if (value == nullptr) {
      Refuse(ref, "leads nowhere");
      return &root_;
    }
  }
  return value;
}

}  // namespace baton::grammar
