// A value inside a JSON text that has been checked once and is then read in place. No tree is
// built, so a body costs little beyond its own bytes, and a schema goes on exactly as its client
// wrote it.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace baton {

inline constexpr int kMaxJsonDepth = 100;

// The text must outlive it. Each step of an iteration takes as long as the item is.
class JsonView {
 public:
  class Iterator;

  // `text` may begin with a byte-order mark. `source` names it in errors.
  static absl::StatusOr<JsonView> ParseObject(std::string_view text, std::string_view source);

  bool is_null() const { return text_[0] == 'n'; }
  bool is_bool() const { return text_[0] == 't' || text_[0] == 'f'; }
  bool is_number() const { return text_[0] == '-' || (text_[0] >= '0' && text_[0] <= '9'); }
  bool is_string() const { return text_[0] == '"'; }
  bool is_array() const { return text_[0] == '['; }
  bool is_object() const { return text_[0] == '{'; }

  // As it was written.
  std::string_view text() const { return text_; }

  // Each only for a value of its kind.
  bool Bool() const { return text_[0] == 't'; }
  double Number() const;
  std::string String() const;
  Iterator begin() const;  // Of an array.
  static std::default_sentinel_t end() { return {}; }
  // Of an object, until `visit` returns false.
  void ForEachMember(absl::FunctionRef<bool(std::string name, JsonView value)> visit) const;

  // Nothing unless the value is a whole number of 64 bits. It may be written with a fraction.
  std::optional<int64_t> Integer() const;

 private:
  explicit JsonView(std::string_view text) : text_(text) {}

  std::string_view text_;
};

class JsonView::Iterator {
 public:
  // `rest` follows an opening bracket.
  explicit Iterator(std::string_view rest) : rest_(rest) { ++*this; }

  JsonView operator*() const { return JsonView(item_); }
  void operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return item_.empty(); }

 private:
  std::string_view item_;
  std::string_view rest_;
};

}  // namespace baton
