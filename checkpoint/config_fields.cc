#include "checkpoint/config_fields.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/files/json_file.h"
#include "base/status.h"

namespace baton {

using nlohmann::json;

struct ConfigFields::File {
  std::string path;
  json root;
  absl::Status status;
};

ConfigFields::ConfigFields(std::shared_ptr<File> file, const json* object, std::string prefix)
    : file_(std::move(file)), object_(object), prefix_(std::move(prefix)) {}

absl::StatusOr<ConfigFields> ConfigFields::Read(const std::string& path) {
  ASSIGN_OR_RETURN(json root, ReadJsonFile(path));
  const auto file = std::make_shared<File>(File{path, std::move(root)});
  return ConfigFields(file, &file->root, "");
}

absl::Status ConfigFields::status() const { return file_->status; }

void ConfigFields::Refuse(const std::string& key, std::string_view problem) const {
  file_->status.Update(
      absl::InvalidArgumentError(absl::StrCat(file_->path, ": ", prefix_, key, " ", problem)));
}

void ConfigFields::RefuseText(const std::string& key, std::string_view value,
                              std::string_view supported) const {
  Refuse(key, absl::StrCat("is \"", absl::CHexEscape(value.substr(0, 60)),
                           "\", but Baton runs only ", supported));
}

void ConfigFields::RefuseValue(const std::string& key, const json& value,
                               std::string_view wanted) const {
  const std::string shown = value.dump(-1, ' ', /*ensure_ascii=*/true).substr(0, 60);
  Refuse(key, absl::StrCat("must be ", wanted, ", not ", shown));
}

bool ConfigFields::IsNull(const std::string& key) const {
  return object_ != nullptr && object_->contains(key) && object_->at(key).is_null();
}

std::vector<std::string> ConfigFields::Keys() const {
  std::vector<std::string> keys;
  if (object_ == nullptr || !object_->is_object()) return keys;
  for (const auto& item : object_->items()) keys.push_back(item.key());
  return keys;
}

const json* ConfigFields::Find(const std::string& key) const {
  if (object_ == nullptr) return nullptr;
  const auto it = object_->find(key);
  return it == object_->end() || it->empty() ? nullptr : &*it;
}

const json* ConfigFields::Find(const std::string& key, bool required) const {
  const json* value = Find(key);
  if (value == nullptr && required) Refuse(key, "is missing");
  return value;
}

std::vector<const json*> ConfigFields::Items(const std::string& key) const {
  const json* value = Find(key);
  if (value == nullptr) return {};
  if (!value->is_array()) return {value};
  std::vector<const json*> items;
  for (const json& item : *value) items.push_back(&item);
  return items;
}

int ConfigFields::ToInteger(const std::string& key, const json& value, int min, int max) const {
  // Python writes 8192.0 for a size that came from a product.
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number == std::floor(number) && number >= min && number <= max)
    return static_cast<int>(number);
  RefuseValue(key, value, absl::StrCat("an integer from ", min, " to ", max));
  return min;
}

std::string ConfigFields::ToText(const std::string& key, const json& value) const {
  if (value.is_string()) return value.get<std::string>();
  RefuseValue(key, value, "a string");
  return "";
}

ConfigFields ConfigFields::Object(const std::string& key) const {
  const json* value = Find(key);
  if (value != nullptr && !value->is_object()) RefuseValue(key, *value, "an object");
  return {file_, value, absl::StrCat(prefix_, absl::CHexEscape(key), ".")};
}

bool ConfigFields::Flag(const std::string& key) const {
  const json* value = Find(key);
  if (value == nullptr) return false;
  if (value->is_boolean()) return value->get<bool>();
  RefuseValue(key, *value, "true or false");
  return false;
}

int ConfigFields::Count(const std::string& key, int max, std::optional<int> fallback) const {
  const json* value = Find(key, !fallback);
  return value == nullptr ? fallback.value_or(1) : ToInteger(key, *value, 1, max);
}

float ConfigFields::Positive(const std::string& key, std::optional<float> fallback) const {
  const json* value = Find(key, !fallback);
  if (value == nullptr) return fallback.value_or(1);
  using Limits = std::numeric_limits<float>;
  const double number = value->is_number() ? value->get<double>() : 0;
  if (number >= Limits::min() && number <= Limits::max()) return static_cast<float>(number);
  RefuseValue(key, *value, "a positive number");
  return 1;
}

std::optional<float> ConfigFields::Number(const std::string& key, float min, float max) const {
  const json* value = Find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_number() && value->get<double>() >= min && value->get<double>() <= max) {
    return value->get<float>();
  }
  RefuseValue(key, *value, absl::StrCat("a number from ", min, " to ", max));
  return std::nullopt;
}

std::string ConfigFields::Text(const std::string& key, std::optional<std::string> fallback) const {
  const json* value = Find(key, !fallback);
  return value == nullptr ? std::move(fallback).value_or("") : ToText(key, *value);
}

std::vector<int> ConfigFields::Integers(const std::string& key, int min, int max) const {
  std::vector<int> integers;
  for (const json* item : Items(key)) integers.push_back(ToInteger(key, *item, min, max));
  return integers;
}

std::vector<std::string> ConfigFields::Texts(const std::string& key) const {
  std::vector<std::string> texts;
  for (const json* item : Items(key)) texts.push_back(ToText(key, *item));
  return texts;
}

}  // namespace baton
