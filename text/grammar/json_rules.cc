#include "text/grammar/json_rules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "text/grammar/regex.h"

namespace baton::grammar {
namespace {

constexpr NodeId kEnd = Builder::kEnd;

}  // namespace

JsonRules::JsonRules(Builder& builder)
    : builder_(builder),
      plain_(builder, Spelling::kUtf8),
      quoted_(builder, Spelling::kJson),
      space_(builder.NewNode()),
      comma_(builder.NewNode()),
      colon_(Words({":", ": "})),
      any_char_(builder.NewNode()) {
  const std::string space = absl::StrCat(R"( ?|\n[ \t]{0,)", kMaxIndent, "}");
  plain_.AddDfa(space_, DfaOfRegex(space, Anchoring::kWhole, builder.budget()), kEnd);
  builder.AddText(comma_, ",", space_);
  quoted_.AddChars(any_char_, CharSet::All(), kEnd);
}

NodeId JsonRules::Words(std::vector<std::string> words) {
  const NodeId rule = builder_.NewNode();
  plain_.AddDfa(rule, DfaOfWords(std::move(words), builder_.budget()), kEnd);
  return rule;
}

NodeId JsonRules::Number(const NumberRules& rules) {
  const auto [it, is_new] = numbers_.try_emplace(rules);
  if (!is_new) return it->second;
  it->second = builder_.NewNode();
  plain_.AddDfa(it->second, DfaOfNumbers(rules, builder_.budget()), kEnd);
  return it->second;
}

NodeId JsonRules::String(const StringRules& rules) {
  for (const std::string_view pattern : rules.patterns)
    builder_.budget().Spend(std::ssize(pattern));
  const auto [it, is_new] = strings_.try_emplace(rules);
  if (!is_new) return it->second;
  if (!rules.patterns.empty() || !rules.formats.empty()) {
    return it->second = String(DfaOfStrings(rules, builder_.budget()));
  }
  const NodeId rule = it->second = builder_.NewNode();
  const NodeId chars = builder_.NewLoop(any_char_, rules.min_length, rules.max_length);
  builder_.AddText(builder_.Call(builder_.Text(rule, "\""), chars), "\"", kEnd);
  return rule;
}

NodeId JsonRules::String(const CharDfa& values) {
  const NodeId rule = builder_.NewNode();
  const NodeId last = builder_.NewNode();
  quoted_.AddDfa(builder_.Text(rule, "\""), values, last);
  builder_.AddText(last, "\"", kEnd);
  return rule;
}

NodeId JsonRules::Member(NodeId key, NodeId value) {
  const NodeId rule = builder_.NewNode();
  AddValue(builder_.Call(rule, key), value);
  return rule;
}

NodeId JsonRules::Member(std::string_view name, NodeId value) {
  const NodeId rule = builder_.NewNode();
  AddValue(builder_.Text(rule, QuoteJson(name)), value);
  return rule;
}

void JsonRules::AddValue(NodeId after_key, NodeId value) {
  builder_.AddCall(builder_.Call(after_key, colon_), value, kEnd);
}

NodeId JsonRules::Enclosed(std::string_view open, const Container& container,
                           std::string_view close) {
  const NodeId rule = builder_.NewNode();
  const NodeId opened = builder_.Text(rule, open);
  if (container.may_be_empty) builder_.AddText(opened, close, kEnd);
  const NodeId last = builder_.NewNode();
  builder_.AddText(builder_.Call(last, space_), close, kEnd);

  // An entry must come at `next`. If none can, the ways there are left out at the end.
  NodeId next = builder_.Call(opened, space_);
  for (const Container::Entry& entry : container.entries) {
    const NodeId written = builder_.Call(next, entry.rule);
    if (entry.may_be_last) builder_.AddSkip(written, last);
    const NodeId following = builder_.Call(written, comma_);
    if (entry.may_be_skipped) builder_.AddSkip(next, following);
    next = following;
  }
  if (container.max_others < 1) return rule;
  const NodeId another = builder_.NewNode();
  builder_.AddCall(builder_.Call(another, comma_), container.other, kEnd);
  const int most = container.max_others == kUnbounded ? kUnbounded : container.max_others - 1;
  const NodeId more = builder_.NewLoop(another, std::max(container.min_others - 1, 0), most);
  builder_.AddCall(builder_.Call(next, container.other), more, last);
  return rule;
}

}  // namespace baton::grammar
