// Takes the thinking off the start of a reply.
//
// The markers are dropped, with white space before the first and line feeds next to either. Later
// markers are content. Thinking that is never closed stays thinking.
#pragma once

#include <string_view>

#include "text/chat/marker_matcher.h"
#include "text/chat/reply_delta.h"
#include "text/chat/syntax.h"

namespace baton {

class ThinkingParser {
 public:
  // With `already_open`, the prompt ended inside thinking. The reply may then still open it again.
  ThinkingParser(const ThinkingSyntax& syntax, bool already_open);

  // These add to `delta.reasoning` and `delta.content`.
  void Push(std::string_view piece, ReplyDelta& delta);
  void Finish(ReplyDelta& delta);

  bool IsMarker(std::string_view text) const {
    return text == syntax_.open || text == syntax_.close;
  }

 private:
  enum class State { kStart, kBeforeThought, kThought, kBeforeContent, kContent };

  void Take(char byte, ReplyDelta& delta);
  void StartWithoutMarker(ReplyDelta& delta);

  ThinkingSyntax syntax_;
  bool already_open_;
  MarkerMatcher open_;
  MarkerMatcher close_;
  State state_ = State::kStart;
};

}  // namespace baton
