// Takes the tool calls out of a reply's content.
//
// What looks like a call but breaks off before it has begun (see call_reader.h) is content, markers
// and all. So is whatever a begun call has that does not belong in one. White space before a call,
// and after the last, is dropped.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "text/chat/call_reader.h"
#include "text/chat/marker_matcher.h"
#include "text/chat/reply_delta.h"
#include "text/chat/syntax.h"

namespace baton {

class ToolCallParser {
 public:
  // A call with no marker must name one of `tools`. Unless `parallel`, every call but the first is
  // dropped.
  ToolCallParser(const ToolSyntax& syntax, ToolNames tools, bool parallel);

  // These add to `delta.content` and `delta.tool_calls`.
  void Push(std::string_view piece, ReplyDelta& delta);
  void Finish(ReplyDelta& delta);

  bool IsMarker(std::string_view text) const {
    return !text.empty() && (text == syntax_.open || text == syntax_.close);
  }

  // How many have begun.
  int calls() const { return calls_; }

 private:
  enum class State { kContent, kCall, kAfterCall };

  // These return whether they took the byte. If not, the state has changed.
  bool TakeInContent(char byte, ReplyDelta& delta);
  bool TakeInCall(char byte, ReplyDelta& delta);
  bool TakeAfterCall(char byte, ReplyDelta& delta);

  void StartCall(bool announced);
  void Report(ReplyDelta& delta);
  void EndCall(ReplyDelta& delta);
  void GoOnWithoutClosing(ReplyDelta& delta);

  ToolSyntax syntax_;
  std::shared_ptr<const ToolNames> tools_;
  bool parallel_;
  MarkerMatcher open_;
  MarkerMatcher close_;
  State state_ = State::kContent;
  bool at_boundary_ = true;  // No content has come since the start or the last call.
  int calls_ = 0;

  // In State::kCall.
  std::optional<CallReader> reader_;
  std::string before_reader_;  // Blanks and the marker.
  bool reported_ = false;
};

}  // namespace baton
