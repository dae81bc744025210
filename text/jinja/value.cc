#include "text/jinja/value.h"

#include <algorithm>
#include <iterator>

namespace baton::jinja {
namespace {

bool HaveSameEntries(const Dict& left, const Dict& right) {
  return left.entries().size() == right.entries().size() &&
         std::ranges::all_of(left.entries(), [&](const Dict::Entry& entry) {
           const Value* other = right.Find(entry.first.view());
           return other != nullptr && *other == entry.second;
         });
}

}  // namespace

Value::Value(List list) {
  for (const Value& item : list.items) CountItem(item);
  data_ = std::make_shared<const List>(std::move(list));
}

Value::Value(Dict dict) {
  for (const auto& [key, item] : dict.entries()) {
    weight_ += key.size();
    CountItem(item);
  }
  data_ = std::make_shared<const Dict>(std::move(dict));
}

void Value::CountItem(const Value& item) {
  weight_ += kItemBytes + item.weight_;
  depth_ = std::max(depth_, item.depth_ + 1);
}

Value Value::LoopAt(size_t index) const {
  Value loop = *this;
  loop.data_ = Loop{std::get<std::shared_ptr<const List>>(data_), index};
  return loop;
}

std::optional<int64_t> Value::ToInteger() const {
  if (Is<int64_t>()) return *As<int64_t>();
  if (Is<bool>()) return *As<bool>();
  return std::nullopt;
}

std::optional<double> Value::ToFloat() const {
  if (Is<double>()) return *As<double>();
  return ToInteger();
}

bool Value::IsTrue() const {
  if (const std::optional<double> number = ToFloat()) return *number != 0;
  if (Is<Text>() || Is<List>() || Is<Dict>()) return weight_ > 0;
  return !Is<Undefined>() && !Is<None>();
}

std::string_view Value::TypeName() const {
  constexpr std::string_view kNames[] = {"undefined", "none",      "bool",     "int",
                                         "float",     "wide int",  "str",      "list",
                                         "dict",      "namespace", "function", "loop"};
  static_assert(std::size(kNames) == std::variant_size_v<decltype(data_)>);
  return kNames[data_.index()];
}

bool operator==(const Value& left, const Value& right) {
  if (left.ToInteger() && right.ToInteger()) return left.ToInteger() == right.ToInteger();
  if (left.ToFloat()) return left.ToFloat() == right.ToFloat();
  if (left.data_.index() != right.data_.index() || left.weight_ != right.weight_) return false;
  if (const auto* text = left.As<Text>()) return *text == *right.As<Text>();
  if (const auto* wide = left.As<WideInteger>())
    return wide->digits == right.As<WideInteger>()->digits;
  if (const auto* dict = left.As<Dict>()) return HaveSameEntries(*dict, *right.As<Dict>());
  if (const auto* list = left.As<List>()) {
    return list->is_tuple == right.As<List>()->is_tuple && list->items == right.As<List>()->items;
  }
  if (const auto* space = left.As<Namespace>()) {
    return space->fields == right.As<Namespace>()->fields;
  }
  return left.Is<Undefined>() || left.Is<None>();
}

void Dict::Set(const Text& key, Value value) {
  const auto [it, added] = positions_.try_emplace(key.view(), entries_.size());
  if (added) entries_.emplace_back(key, Value());
  entries_[it->second].second = std::move(value);
}

const Value* Dict::Find(std::string_view key) const {
  const auto it = positions_.find(key);
  return it == positions_.end() ? nullptr : &entries_[it->second].second;
}

Value Dict::Get(std::string_view key) const {
  const Value* value = Find(key);
  return value != nullptr ? *value : Value();
}

}  // namespace baton::jinja
