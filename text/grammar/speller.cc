#include "text/grammar/speller.h"

#include <map>
#include <string>
#include <utility>

#include "text/grammar/json.h"
#include "text/grammar/regex.h"
#include "text/utf8.h"

namespace baton::grammar {
namespace {

using Ranges = std::vector<CharSet::Range>;

constexpr char32_t kLastAscii = 0x7F;
// A surrogate comes only in a pair.
constexpr char kEscape[] =
    R"(\\(["\\/bfnrt]|u([0-9a-cefA-CEF][0-9a-fA-F]{3}|[dD][0-7][0-9a-fA-F]{2})"
    R"(|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})))";

std::string Utf8Of(char32_t code) {
  std::string bytes;
  AppendUtf8(code, bytes);
  return bytes;
}

const CharSet& OneByteChars(Spelling spelling) {
  static const auto* const kAscii = new CharSet(CharSet::Of(0, kLastAscii));
  static const auto* const kUnescaped =
      new CharSet(Ranges{{' ', '"' - 1}, {'"' + 1, '\\' - 1}, {'\\' + 1, kLastAscii}});
  return spelling == Spelling::kJson ? *kUnescaped : *kAscii;
}

}  // namespace

void Speller::AddChars(NodeId from, const CharSet& chars, NodeId to) {
  if (!builder_.budget().Spend(4 + std::ssize(chars.ranges()))) return;
  const CharSet short_chars = chars.Intersect(OneByteChars(spelling_));
  for (const auto& [first, last] : short_chars.ranges()) builder_.AddRange(from, first, last, to);
  if (short_chars == chars) return;
  const CharSet long_chars = chars.Intersect(short_chars.Complement());
  // A call would give each word of a long list a thread of its own before its first byte.
  if (const auto [first, last] = long_chars.ranges().front();
      first > kLastAscii && first == long_chars.ranges().back().second) {
    return AddUtf8(from, first, last, to);
  }
  const bool any_escape = spelling_ == Spelling::kJson && chars == CharSet::All();
  builder_.AddCall(from, RuleOf(long_chars, any_escape), to);
}

std::vector<NodeId> Speller::AddDfa(NodeId from, const CharDfa& dfa, NodeId to) {
  std::vector<NodeId> nodes(dfa.states.size());
  for (NodeId& node : nodes) node = builder_.NewNode();
  builder_.AddSkip(from, nodes.front());
  for (size_t i = 0; i < nodes.size() && builder_.budget().ok(); ++i) {
    std::map<int, Ranges> by_target;
    for (const CharDfa::Edge& edge : dfa.states[i].edges) {
      by_target[edge.to].emplace_back(edge.first, edge.last);
    }
    for (auto& [target, ranges] : by_target) {
      AddChars(nodes[i], CharSet(std::move(ranges)), nodes[target]);
    }
    if (dfa.states[i].accepts) builder_.AddSkip(nodes[i], to);
  }
  return nodes;
}

NodeId Speller::RuleOf(const CharSet& chars, bool any_escape) {
  const auto [it, is_new] = rules_.try_emplace({chars.ranges(), any_escape});
  if (!is_new) return it->second;
  const NodeId rule = it->second = builder_.NewNode();
  if (any_escape) AddAnyEscape(rule, Builder::kEnd);
  for (auto [first, last] : chars.ranges()) {
    for (; first <= last && first <= kLastAscii; ++first) {
      if (!any_escape) builder_.AddText(rule, EscapeJson(Utf8Of(first)), Builder::kEnd);
    }
    if (first <= last) AddUtf8(rule, first, last, Builder::kEnd);
  }
  return rule;
}

// Splits the range until each byte of its characters runs over a range of its own.
void Speller::AddUtf8(NodeId from, char32_t first, char32_t last, NodeId to) {
  const auto split_after = [&](char32_t code) {
    AddUtf8(from, first, code, to);
    AddUtf8(from, code + 1, last, to);
  };
  for (const char32_t last_of_size : {0x7FF, 0xFFFF}) {
    if (first <= last_of_size && last_of_size < last) return split_after(last_of_size);
  }
  for (const char32_t tail : {0x3F, 0xFFF, 0x3FFFF}) {
    if ((first & ~tail) == (last & ~tail)) break;
    if ((first & tail) != 0) return split_after(first | tail);
    if ((last & tail) != tail) return split_after((last & ~tail) - 1);
  }
  const std::string low = Utf8Of(first);
  const std::string high = Utf8Of(last);
  NodeId node = from;
  for (size_t i = 0; i < low.size(); ++i) {
    const NodeId next = i + 1 == low.size() ? to : builder_.NewNode();
    builder_.AddRange(node, low[i], high[i], next);
    node = next;
  }
}

void Speller::AddAnyEscape(NodeId from, NodeId to) {
  Speller(builder_, Spelling::kUtf8)
      .AddDfa(from, DfaOfRegex(kEscape, Anchoring::kWhole, builder_.budget()), to);
}

}  // namespace baton::grammar
