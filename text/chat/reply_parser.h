// Divides the text of one choice into thinking, content and tool calls as it comes.
//
// The deltas add up to the same reply however the text is cut, and time is linear in the text. If
// the pieces are valid UTF-8, so is every string of a delta. Nothing is dropped but markers, the
// JSON around a call's name and arguments, and the white space next to them.
//
// A plain value: copy a fresh one for each choice.
#pragma once

#include <optional>
#include <string_view>

#include "text/chat/reply_delta.h"
#include "text/chat/thinking_parser.h"
#include "text/chat/tool_call_parser.h"

namespace baton {

class ReplyParser {
 public:
  // All text is content, at once.
  ReplyParser() = default;
  ReplyParser(std::optional<ThinkingParser> thinking, std::optional<ToolCallParser> tools);

  // Holds back what may begin a marker, and a call until its name is known and its arguments begin.
  ReplyDelta Push(std::string_view piece);

  // After the last piece: what was held back.
  ReplyDelta Finish();

  // Whether a token with this spelling must reach Push() even where special tokens are skipped.
  bool NeedsToken(std::string_view spelling) const;

  // Whether a call has begun, so that a reply which stops has the finish reason `tool_calls`.
  bool has_tool_calls() const { return tools_ && tools_->calls() > 0; }

 private:
  // Takes the calls out of `delta.content`.
  void FindCalls(ReplyDelta& delta);

  std::optional<ThinkingParser> thinking_;
  std::optional<ToolCallParser> tools_;
};

}  // namespace baton
