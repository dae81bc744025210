// Typed access to a config file. It remembers the first bad field and from then on hands out
// placeholders, so that a parser reads as a plain list of fields with one check at the end.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

// A key that is null, [] or {} counts as absent. With no `fallback` a key is required.
class ConfigFields {
 public:
  static absl::StatusOr<ConfigFields> Read(const std::string& path);

  // The first error, here or in any Object(). It names the file and the field.
  absl::Status status() const;
  // Records "FILE: KEY `problem`".
  void Refuse(const std::string& key, std::string_view problem) const;
  // The same for a value that is none of the `supported` ones.
  void RefuseText(const std::string& key, std::string_view value, std::string_view supported) const;

  bool Has(const std::string& key) const { return Find(key) != nullptr; }
  // For the few keys where null is not the default.
  bool IsNull(const std::string& key) const;
  std::vector<std::string> Keys() const;

  ConfigFields Object(const std::string& key) const;
  bool Flag(const std::string& key) const;  // False if absent.
  // From 1 to `max`, even after an error.
  int Count(const std::string& key, int max, std::optional<int> fallback = {}) const;
  // Finite and above 0.
  float Positive(const std::string& key, std::optional<float> fallback = {}) const;
  // Nullopt if absent.
  std::optional<float> Number(const std::string& key, float min, float max) const;
  std::string Text(const std::string& key, std::optional<std::string> fallback = {}) const;

  // Lists may be absent, and a single value is a list of one.
  std::vector<int> Integers(const std::string& key, int min, int max) const;
  std::vector<std::string> Texts(const std::string& key) const;

 private:
  struct File;

  ConfigFields(std::shared_ptr<File> file, const nlohmann::json* object, std::string prefix);

  const nlohmann::json* Find(const std::string& key) const;
  // Like Find(), but records an error if the key is absent and `required`.
  const nlohmann::json* Find(const std::string& key, bool required) const;
  std::vector<const nlohmann::json*> Items(const std::string& key) const;
  void RefuseValue(const std::string& key, const nlohmann::json& value,
                   std::string_view wanted) const;
  int ToInteger(const std::string& key, const nlohmann::json& value, int min, int max) const;
  std::string ToText(const std::string& key, const nlohmann::json& value) const;

  std::shared_ptr<File> file_;
  const nlohmann::json* object_;  // Inside `file_`. Null for an absent Object().
  std::string prefix_;            // Such as "rope_scaling.".
};

}  // namespace baton
