#include "text/chat/parser_testing.h"

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "text/utf8.h"

namespace baton {
namespace {

bool IsParallel(int kind) { return kind < 9; }

void Add(const ReplyDelta& delta, ReplyDelta& sum) {
  CHECK(IsValidUtf8(delta.reasoning) && IsValidUtf8(delta.content));
  int calls = sum.tool_calls.size();
  for (const ToolCallDelta& call : delta.tool_calls) {
    CHECK(IsValidUtf8(call.name) && IsValidUtf8(call.arguments));
    CHECK_EQ(call.index, call.name.empty() ? calls - 1 : calls);
    calls = call.index + 1;
  }
  sum.Append(delta);
}

}  // namespace

ReplyParser ParserOfKind(int kind) {
  std::optional<ThinkingParser> thinking;
  if (kind % 3 > 0) thinking.emplace(kThinkTags, /*already_open=*/kind % 3 == 2);
  std::optional<ToolCallParser> tools;
  if (kind % 9 >= 3) {
    tools.emplace(kind % 9 < 6 ? kHermesTools : kLlamaTools, ToolNames{"f", "z"}, IsParallel(kind));
  }
  return {thinking, tools};
}

ReplyDelta ParseInSteps(ReplyParser parser, std::string_view text, size_t step) {
  ReplyDelta sum;
  while (!text.empty()) {
    size_t taken = 0;
    const std::string_view rest =
        StripFront(text, [&](char32_t /*code*/) { return taken++ < step; });
    Add(parser.Push(text.substr(0, text.size() - rest.size())), sum);
    text = rest;
  }
  Add(parser.Finish(), sum);
  CHECK_EQ(parser.has_tool_calls(), !sum.tool_calls.empty());
  return sum;
}

void CheckParser(int kind, std::string_view text) {
  const ReplyDelta whole = ParseInSteps(ParserOfKind(kind), text, text.size());
  for (const size_t step : {1, 2, 7}) {
    CHECK(ParseInSteps(ParserOfKind(kind), text, step) == whole) << text;
  }
  if (kind % 3 == 0 && whole.tool_calls.empty()) CHECK_EQ(whole.content, text);

  // No marker or key has a z. One may rightly go with a dropped call or member, or come of an
  // escape.
  if (!IsParallel(kind) || absl::StrContains(text, "\\u") || absl::StrContains(text, "\"id\"") ||
      absl::StrContains(text, "\"type\"")) {
    return;
  }
  std::string all = whole.reasoning + whole.content;
  for (const ToolCallDelta& call : whole.tool_calls) all += call.name + call.arguments;
  CHECK_EQ(std::ranges::count(all, 'z'), std::ranges::count(text, 'z')) << text;
}

}  // namespace baton
