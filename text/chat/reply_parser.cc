#include "text/chat/reply_parser.h"

#include <utility>

namespace baton {

ReplyParser::ReplyParser(std::optional<ThinkingParser> thinking,
                         std::optional<ToolCallParser> tools)
    : thinking_(std::move(thinking)), tools_(std::move(tools)) {}

ReplyDelta ReplyParser::Push(std::string_view piece) {
  ReplyDelta delta;
  if (thinking_) {
    thinking_->Push(piece, delta);
  } else {
    delta.content = piece;
  }
  FindCalls(delta);
  return delta;
}

ReplyDelta ReplyParser::Finish() {
  ReplyDelta delta;
  if (thinking_) thinking_->Finish(delta);
  FindCalls(delta);
  if (tools_) tools_->Finish(delta);
  return delta;
}

void ReplyParser::FindCalls(ReplyDelta& delta) {
  if (tools_) tools_->Push(std::exchange(delta.content, ""), delta);
}

bool ReplyParser::NeedsToken(std::string_view spelling) const {
  return (thinking_ && thinking_->IsMarker(spelling)) || (tools_ && tools_->IsMarker(spelling));
}

}  // namespace baton
