#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/strings.h"
#include "text/utf8.h"

namespace baton::jinja {
namespace {

using Result = absl::StatusOr<Value>;

const Text& Self(const Call& call) { return *call.self.As<Text>(); }

// `pieces` lie in the method's object.
Result ToList(const Call& call, const absl::StatusOr<Pieces>& pieces) {
  if (!pieces.ok()) return pieces.status();
  const std::vector<Text> slices = Slices(Self(call), *pieces);
  return Value(std::vector<Value>(slices.begin(), slices.end()));
}

template <bool kFront, bool kBack>
Result Strip(const Call& call) {
  ASSIGN_OR_RETURN(const Text chars, call.String(0));
  absl::flat_hash_set<char32_t> codes;
  for (const Utf8Char next : Utf8Chars(chars.view())) codes.insert(next.code);
  const auto strip = [&](char32_t code) {
    return call.Has(0) ? codes.contains(code) : IsSpace(code);
  };
  const std::string_view rest = kFront ? StripFront(Self(call).view(), strip) : Self(call).view();
  return Self(call).Slice(kBack ? StripBack(rest, strip) : rest);
}

template <Case kTarget>
Result Recase(const Call& call) {
  return ChangeCase(Self(call), kTarget);
}

// The pieces around the first argument, cut at most `max_cuts` times.
absl::StatusOr<Pieces> Cut(const Call& call, int64_t max_cuts) {
  ASSIGN_OR_RETURN(const Text separator, call.String(0));
  if (separator.size() == 0) return Error("needs a string that is not empty");
  ASSIGN_OR_RETURN(Pieces pieces, Split(Self(call).view(), separator.view(), max_cuts));
  RETURN_IF_ERROR(call.budget.Charge(pieces.size() * kStepBytes));
  return pieces;
}

Result SplitMethod(const Call& call) {
  ASSIGN_OR_RETURN(const int64_t max_cuts, call.Integer(1, -1));
  return ToList(call,
                call.Has(0) ? Cut(call, max_cuts) : SplitAtSpaces(Self(call).view(), max_cuts));
}

Result Lines(const Call& call) { return ToList(call, SplitLines(Self(call).view())); }

Result Replace(const Call& call) {
  ASSIGN_OR_RETURN(const Text replacement, call.String(1));
  ASSIGN_OR_RETURN(const int64_t count, call.Integer(2, -1));
  ASSIGN_OR_RETURN(const Pieces pieces, Cut(call, count));
  return Join(Slices(Self(call), pieces), replacement);
}

Result Count(const Call& call) {
  ASSIGN_OR_RETURN(const Pieces pieces, Cut(call, -1));
  return std::ssize(pieces) - 1;
}

Result Find(const Call& call) {
  ASSIGN_OR_RETURN(const Text part, call.String(0));
  const std::string_view text = Self(call).view();
  const size_t offset = FindBytes(text, part.view());
  return offset == std::string_view::npos ? -1 : CountChars(text.substr(0, offset));
}

absl::StatusOr<std::vector<Text>> ToTexts(std::span<const Value> items) {
  std::vector<Text> texts;
  for (const Value& item : items) {
    if (!item.Is<Text>()) return Error("needs strings, not ", item.TypeName());
    texts.push_back(*item.As<Text>());
  }
  return texts;
}

// The argument is one string or a tuple of them.
template <bool kFront>
Result HasAffix(const Call& call) {
  const auto* tuple = call.arguments[0].As<List>();
  ASSIGN_OR_RETURN(const std::vector<Text> affixes,
                   ToTexts(tuple != nullptr ? tuple->items : call.arguments));
  const std::string_view text = Self(call).view();
  return std::ranges::any_of(affixes, [&](const Text& affix) {
    return kFront ? text.starts_with(affix.view()) : text.ends_with(affix.view());
  });
}

Result JoinMethod(const Call& call) {
  ASSIGN_OR_RETURN(const std::vector<Value> items, ItemsOf(call.arguments[0], call.budget));
  ASSIGN_OR_RETURN(const std::vector<Text> parts, ToTexts(items));
  return Join(parts, Self(call));
}

const BuiltinTable& StringMethods() {
  static const absl::NoDestructor<BuiltinTable> kTable(BuiltinTable{
      {"capitalize", {{}, Recase<Case::kCapitalized>}},
      {"count", {{"sub"}, Count}},
      {"endswith", {{"suffix"}, HasAffix<false>}},
      {"find", {{"sub"}, Find}},
      {"join", {{"iterable"}, JoinMethod}},
      {"lower", {{}, Recase<Case::kLower>}},
      {"lstrip", {{"chars"}, Strip<true, false>}},
      {"replace", {{"old", "new", "count"}, Replace}},
      {"rstrip", {{"chars"}, Strip<false, true>}},
      {"split", {{"sep", "maxsplit"}, SplitMethod}},
      {"splitlines", {{}, Lines}},
      {"startswith", {{"prefix"}, HasAffix<true>}},
      {"strip", {{"chars"}, Strip<true, true>}},
      {"title", {{}, Recase<Case::kTitle>}},
      {"upper", {{}, Recase<Case::kUpper>}},
  });
  return *kTable;
}

Result Get(const Call& call) {
  ASSIGN_OR_RETURN(Value found, GetItem(call.self, call.arguments[0], call.budget));
  if (!found.Is<Undefined>()) return found;
  return call.Has(1) ? call.arguments[1] : None{};
}

Result Values(const Call& call) {
  std::vector<Value> values;
  for (const Dict::Entry& entry : call.self.As<Dict>()->entries()) values.push_back(entry.second);
  return Value(std::move(values));
}

const BuiltinTable& DictMethods() {
  static const absl::NoDestructor<BuiltinTable> kTable(BuiltinTable{
      {"get", {{"key", "default"}, Get, /*constant_time=*/true}},
      {"items", {{}, [](const Call& call) -> Result { return PairsOf(*call.self.As<Dict>()); }}},
      {"keys", {{}, [](const Call& call) -> Result { return ItemsOf(call.self, call.budget); }}},
      {"values", {{}, Values}},
  });
  return *kTable;
}

}  // namespace

absl::StatusOr<Value> CallMethod(std::string_view name, const Value& self,
                                 const Arguments& arguments, Budget& budget) {
  if (self.Is<Text>()) return CallBuiltin(StringMethods(), name, self, arguments, budget);
  if (self.Is<Dict>()) return CallBuiltin(DictMethods(), name, self, arguments, budget);
  const auto* loop = self.As<Loop>();
  if (loop != nullptr && name == "cycle" && !arguments.positional.empty()) {
    return arguments.positional[loop->index % arguments.positional.size()];
  }
  return Error("is not a method of ", self.TypeName());
}

}  // namespace baton::jinja
