// Reads the fields of one JSON object of a request. Null means absent, and so does a bad value,
// whose error names it. Only the first error is kept, so a reader goes straight on and checks once.
#pragma once

#include <google/protobuf/repeated_field.h>
#include <google/protobuf/repeated_ptr_field.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "router/openai/json_view.h"

namespace baton {

// For an object, and for any list but one of token ids. A small item costs many times its bytes.
inline constexpr int kMaxJsonItems = 65'536;

// A parameter that Baton lacks.
struct Unsupported {
  std::string_view name;
  // The values that ask for nothing, as JSON without spaces, with '|' between them.
  std::string_view neutral;
};

class Fields {
 public:
  // `status` gets the first error, and must outlive this and its children.
  Fields(JsonView object, absl::Status& status) : Fields(object, "", status) {}

  std::optional<JsonView> Find(std::string_view name) const;

  std::optional<bool> Bool(std::string_view name) const;
  std::optional<int32_t> Int32(std::string_view name) const;
  std::optional<int64_t> Int64(std::string_view name) const;
  std::optional<float> Float(std::string_view name) const;
  std::optional<std::string> String(std::string_view name) const;

  // These give false or nothing for an absent field.
  bool Flag(std::string_view name) const { return Bool(name).value_or(false); }
  std::string Text(std::string_view name) const { return String(name).value_or(""); }
  std::string ObjectText(std::string_view name) const;
  Fields Object(std::string_view name) const;
  std::vector<JsonView> List(std::string_view name) const;
  void ForEachObject(std::string_view name, absl::FunctionRef<void(const Fields&)> read) const;
  void ReadStrings(std::string_view name,
                   google::protobuf::RepeatedPtrField<std::string>& strings) const;
  void ReadTokenIds(std::string_view name, google::protobuf::RepeatedField<int32_t>& ids) const;

  // Fails if the field is absent.
  bool Require(std::string_view name) const;
  void Refuse(std::span<const Unsupported> table) const;
  void Fail(std::string_view name, std::string_view problem) const;
  // As errors spell it, such as "messages[0].role".
  std::string PathOf(std::string_view name) const;

 private:
  Fields(std::optional<JsonView> object, std::string path, absl::Status& status);

  std::optional<JsonView> FindKind(std::string_view name, bool (JsonView::*is_kind)() const,
                                   std::string_view rule) const;

  const std::string path_;
  absl::Status& status_;
  absl::flat_hash_map<std::string, JsonView> members_;
};

// False unless `list` is an array of integers of 32 bits.
bool AppendTokenIds(JsonView list, google::protobuf::RepeatedField<int32_t>& ids);

}  // namespace baton
