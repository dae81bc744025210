#include <algorithm>
#include <bit>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/format.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace baton::jinja {
namespace {

using Result = absl::StatusOr<Value>;
using Values = std::vector<Value>;

// Follows a filter's `attribute` argument, such as "function.name" or 0, if there is one.
Result Lookup(Value item, const Value& path, Budget& budget) {
  if (path.Is<Undefined>() || path.Is<None>()) return item;
  if (!path.Is<Text>()) return GetItem(item, path, budget);
  for (const std::string_view part : absl::StrSplit(path.As<Text>()->view(), '.')) {
    RETURN_IF_ERROR(budget.Charge(kStepBytes + part.size()));
    int64_t index = 0;
    const Value key =
        absl::SimpleAtoi(part, &index) ? Value(index) : Value(path.As<Text>()->Slice(part));
    ASSIGN_OR_RETURN(item, GetItem(item, key, budget));
  }
  return item;
}

Result Length(const Call& call) {
  if (const auto* list = call.self.As<List>()) return std::ssize(list->items);
  if (const auto* dict = call.self.As<Dict>()) return std::ssize(dict->entries());
  if (call.self.Is<Undefined>()) return int64_t{0};
  if (!call.self.Is<Text>()) return Error(call.self.TypeName(), " has no length");
  RETURN_IF_ERROR(call.budget.Charge(call.self.weight()));
  return CountChars(call.self.As<Text>()->view());
}

Result ToList(const Call& call) { return ItemsOf(call.self, call.budget); }

template <int64_t kIndex>
Result End(const Call& call) {
  ASSIGN_OR_RETURN(const Value sequence, call.self.Is<Dict>() ? ToList(call) : call.self);
  return GetItem(sequence, kIndex, call.budget);
}

Result Reverse(const Call& call) {
  ASSIGN_OR_RETURN(const Value sequence, call.self.Is<Text>() ? call.self : ToList(call));
  return GetSlice(sequence, {}, {}, int64_t{-1}, call.budget);
}

Result Pairs(const Call& call) {
  if (call.self.Is<Undefined>()) return Values();
  return CallMethod("items", call.self, {}, call.budget);
}

Result JoinFilter(const Call& call) {
  ASSIGN_OR_RETURN(const Text separator, ToText(call.arguments[0]));
  ASSIGN_OR_RETURN(const Values items, ItemsOf(call.self, call.budget));
  std::vector<Text> texts;
  for (const Value& item : items) {
    ASSIGN_OR_RETURN(const Value part, Lookup(item, call.arguments[1], call.budget));
    RETURN_IF_ERROR(call.budget.Charge(part.weight()));
    ASSIGN_OR_RETURN(texts.emplace_back(), ToText(part));
  }
  return Join(texts, separator);
}

Result Sum(const Call& call) {
  ASSIGN_OR_RETURN(const Values items, ItemsOf(call.self, call.budget));
  Value total = call.Has(1) ? call.arguments[1] : int64_t{0};
  for (const Value& item : items) {
    ASSIGN_OR_RETURN(const Value part, Lookup(item, call.arguments[0], call.budget));
    ASSIGN_OR_RETURN(total, ApplyBinary("+", total, part, call.budget));
  }
  return total;
}

struct Keyed {
  Value key;
  Value item;
};

absl::StatusOr<std::vector<Keyed>> WithKeys(const Value& input, const Value& case_sensitive,
                                            const Value& attribute, Budget& budget) {
  ASSIGN_OR_RETURN(const Values items, ItemsOf(input, budget));
  std::vector<Keyed> keyed;
  for (const Value& item : items) {
    ASSIGN_OR_RETURN(Value key, Lookup(item, attribute, budget));
    // A sort looks at each key that many times.
    RETURN_IF_ERROR(budget.Charge((key.weight() + kStepBytes) * std::bit_width(items.size())));
    if (key.Is<Text>() && !case_sensitive.IsTrue()) {
      key = ChangeCase(*key.As<Text>(), Case::kLower);
    }
    keyed.push_back({std::move(key), item});
  }
  return keyed;
}

Result Sorted(const Value& input, bool reverse, const Value& case_sensitive, const Value& attribute,
              Budget& budget) {
  ASSIGN_OR_RETURN(auto keyed, WithKeys(input, case_sensitive, attribute, budget));
  for (size_t i = 1; i < keyed.size(); ++i) {
    RETURN_IF_ERROR(Order(keyed[i - 1].key, keyed[i].key).status());
  }
  std::ranges::stable_sort(keyed, [&](const Keyed& a, const Keyed& b) {
    return std::is_lt(reverse ? *Order(b.key, a.key) : *Order(a.key, b.key));
  });
  Values items;
  for (Keyed& entry : keyed) items.push_back(std::move(entry.item));
  return Value(std::move(items));
}

Result Sort(const Call& call) {
  const Values& given = call.arguments;
  return Sorted(call.self, given[0].IsTrue(), given[1], given[2], call.budget);
}

Result DictSort(const Call& call) {
  ASSIGN_OR_RETURN(const Value pairs, Pairs(call));
  ASSIGN_OR_RETURN(const Text by, call.String(1));
  const int64_t position = by.view() == "value" ? 1 : 0;
  return Sorted(pairs, call.arguments[2].IsTrue(), call.arguments[0], position, call.budget);
}

template <bool kLargest>
Result Extreme(const Call& call) {
  ASSIGN_OR_RETURN(const Value sorted,
                   Sorted(call.self, kLargest, call.arguments[0], call.arguments[1], call.budget));
  return GetItem(sorted, int64_t{0}, call.budget);
}

Result Unique(const Call& call) {
  ASSIGN_OR_RETURN(auto keyed,
                   WithKeys(call.self, call.arguments[0], call.arguments[1], call.budget));
  Dict first_by_key;
  for (Keyed& entry : keyed) {
    ASSIGN_OR_RETURN(const Text key, ToText(Values{entry.key}));
    if (first_by_key.Find(key.view()) == nullptr) first_by_key.Set(key, std::move(entry.item));
  }
  return CallMethod("values", std::move(first_by_key), {}, call.budget);
}

const BuiltinTable& Filters() {
  static const absl::NoDestructor<BuiltinTable> kTable([] {
    BuiltinTable table = ScalarFilters();
    table.insert({
        {"count", {{}, Length, /*constant_time=*/true}},
        {"dictsort", {{"case_sensitive", "by", "reverse"}, DictSort}},
        {"first", {{}, End<0>, /*constant_time=*/true}},
        {"items", {{}, Pairs}},
        {"join", {{"d", "attribute"}, JoinFilter}},
        {"last", {{}, End<-1>, /*constant_time=*/true}},
        {"length", {{}, Length, /*constant_time=*/true}},
        {"list", {{}, ToList}},
        {"max", {{"case_sensitive", "attribute"}, Extreme<true>}},
        {"min", {{"case_sensitive", "attribute"}, Extreme<false>}},
        {"reverse", {{}, Reverse}},
        {"sort", {{"reverse", "case_sensitive", "attribute"}, Sort}},
        {"sum", {{"attribute", "start"}, Sum}},
        {"unique", {{"case_sensitive", "attribute"}, Unique}},
    });
    return table;
  }());
  return *kTable;
}

// select(test, ...), selectattr(attribute, test, ...), and the same with reject.
Result Select(std::string_view name, const Values& items, std::span<const Value> arguments,
              Budget& budget) {
  Value attribute;
  if (name.ends_with("attr")) {
    if (arguments.empty()) return Error("needs an attribute");
    attribute = arguments[0];
    arguments = arguments.subspan(1);
  }
  const Text* test = arguments.empty() ? nullptr : arguments[0].As<Text>();
  if (test == nullptr && !arguments.empty()) return Error("needs the name of a test");
  Values kept;
  for (const Value& item : items) {
    ASSIGN_OR_RETURN(const Value subject, Lookup(item, attribute, budget));
    bool passes = subject.IsTrue();
    if (test != nullptr) {
      ASSIGN_OR_RETURN(passes, ApplyTest(test->view(), subject, arguments.subspan(1), budget));
    }
    if (passes == name.starts_with("select")) kept.push_back(item);
  }
  return Value(std::move(kept));
}

// map(filter, ...) or map(attribute=..., default=...).
Result Map(Values items, Arguments arguments, Budget& budget) {
  if (arguments.positional.empty()) {
    for (Value& item : items) {
      ASSIGN_OR_RETURN(item, Lookup(item, arguments.named.Get("attribute"), budget));
      if (item.Is<Undefined>()) item = arguments.named.Get("default");
    }
    return Value(std::move(items));
  }
  ASSIGN_OR_RETURN(const Text name, ToText(arguments.positional[0]));
  const std::string filter(name.view());
  if (!Filters().contains(filter)) return Error("cannot apply the filter '", filter, "'");
  arguments.positional.erase(arguments.positional.begin());
  for (Value& item : items) {
    ASSIGN_OR_RETURN(item, CallBuiltin(Filters(), filter, item, arguments, budget));
  }
  return Value(std::move(items));
}

}  // namespace

absl::StatusOr<Value> ApplyFilter(std::string_view name, const Value& input,
                                  const Arguments& arguments, Budget& budget) {
  const bool selects =
      name == "select" || name == "selectattr" || name == "reject" || name == "rejectattr";
  if (!selects && name != "map") return CallBuiltin(Filters(), name, input, arguments, budget);
  if (!input.IsTrue()) return Values();
  ASSIGN_OR_RETURN(Values items, ItemsOf(input, budget));
  return selects ? Select(name, items, arguments.positional, budget)
                 : Map(std::move(items), arguments, budget);
}

}  // namespace baton::jinja
