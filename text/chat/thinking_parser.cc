#include "text/chat/thinking_parser.h"

namespace baton {

ThinkingParser::ThinkingParser(const ThinkingSyntax& syntax, bool already_open)
    : syntax_(syntax),
      already_open_(already_open),
      open_(syntax.open, kJsonSpace),
      close_(syntax.close, "\n") {}

void ThinkingParser::Push(std::string_view piece, ReplyDelta& delta) {
  for (const char byte : piece) Take(byte, delta);
}

void ThinkingParser::Finish(ReplyDelta& delta) {
  if (state_ == State::kStart) StartWithoutMarker(delta);
  delta.reasoning += close_.Release();
}

void ThinkingParser::StartWithoutMarker(ReplyDelta& delta) {
  state_ = already_open_ ? State::kBeforeThought : State::kContent;
  Push(open_.Release(), delta);
}

void ThinkingParser::Take(char byte, ReplyDelta& delta) {
  if (state_ == State::kStart) {
    const MarkerMatcher::Result result = open_.Match(byte);
    if (result == MarkerMatcher::Result::kFound) state_ = State::kBeforeThought;
    if (result != MarkerMatcher::Result::kAbsent) return;
    StartWithoutMarker(delta);
  }
  if (state_ == State::kBeforeThought && byte != '\n') state_ = State::kThought;
  if (state_ == State::kBeforeContent && byte != '\n') state_ = State::kContent;
  if (state_ == State::kContent) {
    delta.content += byte;
  } else if (state_ == State::kThought && close_.Search(byte, delta.reasoning)) {
    close_.Release();
    state_ = State::kBeforeContent;
  }
}

}  // namespace baton
