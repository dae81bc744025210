#include "text/jinja/access.h"

#include <algorithm>

#include "base/status.h"
#include "text/jinja/strings.h"
#include "text/utf8.h"

namespace baton::jinja {
namespace {

Value LoopField(const Loop& loop, std::string_view name) {
  const std::vector<Value>& items = loop.list->items;
  const int64_t index = loop.index;
  const int64_t length = items.size();
  if (name == "index") return index + 1;
  if (name == "index0") return index;
  if (name == "revindex") return length - index;
  if (name == "revindex0") return length - index - 1;
  if (name == "first") return index == 0;
  if (name == "last") return index == length - 1;
  if (name == "length") return length;
  if (name == "previtem" && index > 0) return items[index - 1];
  if (name == "nextitem" && index < length - 1) return items[index + 1];
  return {};
}

// Of a string or a list, and otherwise 0.
absl::StatusOr<int64_t> SequenceLength(const Value& object, Budget& budget) {
  if (const auto* list = object.As<List>()) return std::ssize(list->items);
  if (!object.Is<Text>()) return 0;
  RETURN_IF_ERROR(budget.Charge(object.weight()));
  return CountChars(object.As<Text>()->view());
}

// The positions start, start + step, and so on, `count` in all.
struct Stride {
  int64_t start;
  int64_t step;
  int64_t count;
};

absl::StatusOr<Stride> ResolveSlice(const Value& start, const Value& stop, const Value& step,
                                    int64_t length) {
  for (const Value* part : {&start, &stop, &step}) {
    if (!part->ToInteger() && !part->Is<None>() && !part->Is<Undefined>()) {
      return Error("a slice takes integers, not ", part->TypeName());
    }
  }
  const int64_t by = std::clamp(step.ToInteger().value_or(1), -length - 1, length + 1);
  if (by == 0) return Error("the step of a slice must not be zero");
  const int64_t lowest = by > 0 ? 0 : -1;
  const int64_t highest = lowest + length;
  const auto resolve = [&](const Value& bound, int64_t fallback) {
    const std::optional<int64_t> index = bound.ToInteger();
    return index ? std::clamp(*index < 0 ? *index + length : *index, lowest, highest) : fallback;
  };
  const int64_t first = resolve(start, by > 0 ? lowest : highest);
  const int64_t end = resolve(stop, by > 0 ? highest : lowest);
  return Stride{first, by, std::max<int64_t>((end - first + by + (by > 0 ? -1 : 1)) / by, 0)};
}

absl::StatusOr<Value> SliceString(const Value& object, Stride stride, Budget& budget) {
  if (stride.step == 1) {
    return SubstringByChars(*object.As<Text>(), stride.start, stride.count);
  }
  ASSIGN_OR_RETURN(const std::vector<Value> characters, ItemsOf(object, budget));
  Text text;
  for (int64_t i = 0; i < stride.count; ++i) {
    text.Append(*characters[stride.start + i * stride.step].As<Text>());
  }
  return Value(std::move(text));
}

}  // namespace

Value GetField(const Value& object, std::string_view name) {
  if (const auto* dict = object.As<Dict>()) return dict->Get(name);
  if (const auto* space = object.As<Namespace>()) return space->fields->Get(name);
  if (const auto* loop = object.As<Loop>()) return LoopField(*loop, name);
  return {};
}

absl::StatusOr<Value> GetItem(const Value& object, const Value& key, Budget& budget) {
  if (const auto* name = key.As<Text>()) {
    RETURN_IF_ERROR(budget.Charge(name->size()));
    return GetField(object, name->view());
  }
  if (!key.ToInteger()) return Value();
  ASSIGN_OR_RETURN(const int64_t length, SequenceLength(object, budget));
  int64_t index = *key.ToInteger();
  if (index < 0) index += length;
  if (index < 0 || index >= length) return Value();
  if (const auto* list = object.As<List>()) return list->items[index];
  return SubstringByChars(*object.As<Text>(), index, 1);
}

absl::StatusOr<Value> GetSlice(const Value& object, const Value& start, const Value& stop,
                               const Value& step, Budget& budget) {
  const auto* list = object.As<List>();
  if (list == nullptr && !object.Is<Text>()) return Error("cannot slice ", object.TypeName());
  ASSIGN_OR_RETURN(const int64_t length, SequenceLength(object, budget));
  ASSIGN_OR_RETURN(const Stride stride, ResolveSlice(start, stop, step, length));
  if (list == nullptr) return SliceString(object, stride, budget);
  RETURN_IF_ERROR(budget.Charge(stride.count * Value::kItemBytes));
  List slice = {.is_tuple = list->is_tuple};
  for (int64_t i = 0; i < stride.count; ++i) {
    slice.items.push_back(list->items[stride.start + i * stride.step]);
  }
  return Value(std::move(slice));
}

absl::StatusOr<std::vector<Value>> ItemsOf(const Value& object, Budget& budget) {
  std::vector<Value> items;
  if (const auto* list = object.As<List>()) {
    items = list->items;
  } else if (const auto* dict = object.As<Dict>()) {
    for (const Dict::Entry& entry : dict->entries()) items.emplace_back(entry.first);
  } else if (const auto* text = object.As<Text>()) {
    RETURN_IF_ERROR(CheckSize(text->size(), Value::kItemBytes));
    for (std::string_view rest = text->view(); !rest.empty();
         rest.remove_prefix(items.back().weight())) {
      items.emplace_back(text->Slice(rest.substr(0, FirstChar(rest).size)));
    }
  } else if (!object.Is<Undefined>()) {
    return Error("cannot loop over ", object.TypeName());
  }
  RETURN_IF_ERROR(budget.Charge(items.size() * Value::kItemBytes));
  return items;
}

std::vector<Value> PairsOf(const Dict& dict) {
  std::vector<Value> pairs;
  for (const auto& [key, value] : dict.entries()) {
    pairs.emplace_back(List{.items = {key, value}, .is_tuple = true});
  }
  return pairs;
}

}  // namespace baton::jinja
