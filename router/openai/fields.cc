#include "router/openai/fields.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "router/field_error.h"

namespace baton {
namespace {

bool Equals(JsonView value, std::string_view json) {
  if (double number = 0; value.is_number()) {
    return absl::SimpleAtod(json, &number) && number == value.Number();
  }
  if (value.is_string()) return value.text() == json;
  std::string compact(value.text());
  std::erase_if(compact, absl::ascii_isspace);
  return compact == json;
}

}  // namespace

Fields::Fields(std::optional<JsonView> object, std::string path, absl::Status& status)
    : path_(std::move(path)), status_(status) {
  if (!object) return;
  if (!object->is_object()) {
    status_.Update(FieldError(path_, "must be an object"));
    return;
  }
  object->ForEachMember([this](std::string name, JsonView value) {
    members_.insert_or_assign(std::move(name), value);
    return members_.size() <= kMaxJsonItems;
  });
  if (members_.size() > kMaxJsonItems) {
    status_.Update(FieldError(path_.empty() ? "the body" : path_,
                              absl::StrCat("must have at most ", kMaxJsonItems, " fields")));
  }
}

std::optional<JsonView> Fields::Find(std::string_view name) const {
  const auto it = members_.find(name);
  if (it == members_.end() || it->second.is_null()) return std::nullopt;
  return it->second;
}

std::optional<JsonView> Fields::FindKind(std::string_view name, bool (JsonView::*is_kind)() const,
                                         std::string_view rule) const {
  const std::optional<JsonView> value = Find(name);
  if (!value || ((*value).*is_kind)()) return value;
  Fail(name, rule);
  return std::nullopt;
}

std::optional<bool> Fields::Bool(std::string_view name) const {
  const auto value = FindKind(name, &JsonView::is_bool, "must be true or false");
  return value ? std::optional(value->Bool()) : std::nullopt;
}

std::optional<int64_t> Fields::Int64(std::string_view name) const {
  const std::optional<JsonView> value = Find(name);
  const std::optional<int64_t> number = value ? value->Integer() : std::nullopt;
  if (value && !number) Fail(name, "must be an integer of 64 bits");
  return number;
}

std::optional<int32_t> Fields::Int32(std::string_view name) const {
  const std::optional<JsonView> value = Find(name);
  if (!value) return std::nullopt;
  if (const auto number = value->Integer(); number && std::in_range<int32_t>(*number)) {
    return *number;
  }
  Fail(name, "must be an integer of 32 bits");
  return std::nullopt;
}

std::optional<float> Fields::Float(std::string_view name) const {
  const auto value = FindKind(name, &JsonView::is_number, "must be a number");
  return value ? std::optional<float>(value->Number()) : std::nullopt;
}

std::optional<std::string> Fields::String(std::string_view name) const {
  const auto value = FindKind(name, &JsonView::is_string, "must be a string");
  return value ? std::optional(value->String()) : std::nullopt;
}

std::string Fields::ObjectText(std::string_view name) const {
  const auto value = FindKind(name, &JsonView::is_object, "must be an object");
  return std::string(value ? value->text() : "");
}

Fields Fields::Object(std::string_view name) const { return {Find(name), PathOf(name), status_}; }

std::vector<JsonView> Fields::List(std::string_view name) const {
  std::vector<JsonView> items;
  const auto list = FindKind(name, &JsonView::is_array, "must be a list");
  if (!list) return items;
  for (const JsonView item : *list) {
    if (items.size() == kMaxJsonItems) {
      Fail(name, absl::StrCat("must have at most ", kMaxJsonItems, " items"));
      return {};
    }
    items.push_back(item);
  }
  return items;
}

void Fields::ForEachObject(std::string_view name,
                           absl::FunctionRef<void(const Fields&)> read) const {
  const std::vector<JsonView> items = List(name);
  for (size_t i = 0; i < items.size() && status_.ok(); ++i) {
    read(Fields(items[i], absl::StrCat(PathOf(name), "[", i, "]"), status_));
  }
}

void Fields::ReadStrings(std::string_view name,
                         google::protobuf::RepeatedPtrField<std::string>& strings) const {
  for (const JsonView item : List(name)) {
    if (!item.is_string()) return Fail(name, "must be a list of strings");
    strings.Add(item.String());
  }
}

void Fields::ReadTokenIds(std::string_view name,
                          google::protobuf::RepeatedField<int32_t>& ids) const {
  const std::optional<JsonView> list = Find(name);
  if (list && !AppendTokenIds(*list, ids)) Fail(name, "must be a list of token ids");
}

bool Fields::Require(std::string_view name) const {
  if (Find(name)) return true;
  Fail(name, "is required");
  return false;
}

void Fields::Refuse(std::span<const Unsupported> table) const {
  for (const auto& [name, neutral] : table) {
    const std::optional<JsonView> value = Find(name);
    if (!value) continue;
    const std::vector<std::string_view> allowed = absl::StrSplit(neutral, '|', absl::SkipEmpty());
    if (std::ranges::any_of(allowed, [&](std::string_view json) { return Equals(*value, json); })) {
      continue;
    }
    Fail(name, allowed.empty() ? "is not supported here"
                               : absl::StrCat("is not supported here, except as ", allowed[0]));
  }
}

void Fields::Fail(std::string_view name, std::string_view problem) const {
  if (status_.ok()) status_ = FieldError(PathOf(name), problem);
}

std::string Fields::PathOf(std::string_view name) const {
  return absl::StrCat(path_, path_.empty() ? "" : ".", name);
}

bool AppendTokenIds(JsonView list, google::protobuf::RepeatedField<int32_t>& ids) {
  if (!list.is_array()) return false;
  for (const JsonView item : list) {
    const std::optional<int64_t> id = item.Integer();
    if (!id || !std::in_range<int32_t>(*id)) return false;
    ids.Add(*id);
  }
  return true;
}

}  // namespace baton
