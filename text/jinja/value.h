// The values of a template, which behave as Python's do.
//
// As in transformers' sandbox, nothing but a namespace can be changed, so copies share their data.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "text/jinja/text.h"

namespace baton::jinja {

class Dict;
class Value;
struct Statement;

// What a missing variable, item or argument gives. It prints as nothing and iterates as empty.
struct Undefined {};
struct None {};

// An integer past 64 bits, such as a schema's maximum. It can only be printed.
struct WideInteger {
  Text digits;
};

// The render that made it owns the fields, so a namespace that holds itself leaks nothing.
struct Namespace {
  Dict* fields;
};

// A macro, or with no definition the built-in function of that name.
struct Function {
  std::string_view name;
  const Statement* definition = nullptr;
};

struct List {
  std::vector<Value> items;
  bool is_tuple = false;
};

// The `loop` variable.
struct Loop {
  std::shared_ptr<const List> list;
  size_t index;
};

class Value {
 public:
  // What one item of a list or dict counts for in weight().
  static constexpr size_t kItemBytes = 64;

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): a Value is any one of these.
  Value(None none) : data_(none) {}
  template <std::same_as<bool> Bool>  // Keeps pointers from converting.
  Value(Bool flag) : data_(flag) {}
  Value(int64_t number) : data_(number) {}
  Value(double number) : data_(number) {}
  Value(WideInteger number) : weight_(number.digits.size()) { data_ = std::move(number); }
  Value(Text text) : weight_(text.size()) { data_ = std::move(text); }
  Value(List list);
  Value(std::vector<Value> items) : Value(List{std::move(items)}) {}
  Value(Dict dict);
  Value(Namespace space) : data_(space) {}
  Value(Function function) : data_(function) {}
  // NOLINTEND(google-explicit-constructor)

  // The `loop` variable at one item of this list.
  Value LoopAt(size_t index) const;

  // Null unless the value has exactly that type.
  template <typename T>
  const T* As() const {
    if constexpr (std::same_as<T, List> || std::same_as<T, Dict>) {
      const auto* shared = std::get_if<std::shared_ptr<const T>>(&data_);
      return shared != nullptr ? shared->get() : nullptr;
    } else {
      return std::get_if<T>(&data_);
    }
  }

  template <typename T>
  bool Is() const {
    return As<T>() != nullptr;
  }

  // These two count a bool as a number, and the second an integer as a float.
  std::optional<int64_t> ToInteger() const;
  std::optional<double> ToFloat() const;

  bool IsTrue() const;
  std::string_view TypeName() const;

  // The bytes that a walk over the whole value meets, counting shared parts each time.
  size_t weight() const { return weight_; }
  // How deeply lists and dicts nest.
  int depth() const { return depth_; }

  friend bool operator==(const Value& left, const Value& right);

 private:
  void CountItem(const Value& item);

  std::variant<Undefined, None, bool, int64_t, double, WideInteger, Text,
               std::shared_ptr<const List>, std::shared_ptr<const Dict>, Namespace, Function, Loop>
      data_;
  size_t weight_ = 0;
  int depth_ = 0;
};

// Keeps the order of insertion. Keys are strings.
class Dict {
 public:
  using Entry = std::pair<Text, Value>;

  void Set(const Text& key, Value value);
  // For a key that is the template's own.
  void Set(std::string_view key, Value value) { Set(TemplateText(key), std::move(value)); }
  const Value* Find(std::string_view key) const;
  // Undefined if there is no such key.
  Value Get(std::string_view key) const;

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string, size_t> positions_;
};

}  // namespace baton::jinja
