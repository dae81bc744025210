#include "text/chat/tool_call_parser.h"

#include <utility>

#include "absl/strings/ascii.h"

namespace baton {

ToolCallParser::ToolCallParser(const ToolSyntax& syntax, ToolNames tools, bool parallel)
    : syntax_(syntax),
      tools_(std::make_shared<const ToolNames>(std::move(tools))),
      parallel_(parallel),
      open_(syntax.open, kJsonSpace),
      close_(syntax.close.empty() ? absl::StripAsciiWhitespace(syntax.separator) : syntax.close,
             kJsonSpace) {}

void ToolCallParser::Push(std::string_view piece, ReplyDelta& delta) {
  while (!piece.empty()) {
    const bool taken = state_ == State::kContent ? TakeInContent(piece[0], delta)
                       : state_ == State::kCall  ? TakeInCall(piece[0], delta)
                                                 : TakeAfterCall(piece[0], delta);
    if (taken) piece.remove_prefix(1);
  }
  if (state_ == State::kCall) Report(delta);
}

void ToolCallParser::Finish(ReplyDelta& delta) {
  if (state_ == State::kCall) EndCall(delta);
  if (state_ == State::kAfterCall) GoOnWithoutClosing(delta);
  const std::string held = open_.Release();
  if (calls_ == 0 || !at_boundary_ || !IsBlank(held)) delta.content += held;
}

bool ToolCallParser::TakeInContent(char byte, ReplyDelta& delta) {
  if (syntax_.bare && at_boundary_ && byte == '{' && !open_.inside_marker()) {
    StartCall(/*announced=*/false);
    return false;
  }
  const size_t size = delta.content.size();
  if (open_.Search(byte, delta.content)) StartCall(/*announced=*/true);
  if (delta.content.size() > size) at_boundary_ = false;
  return true;
}

bool ToolCallParser::TakeInCall(char byte, ReplyDelta& delta) {
  const CallReader::Result result = reader_->Take(byte);
  if (result != CallReader::Result::kMore) EndCall(delta);
  return result != CallReader::Result::kRefused;
}

bool ToolCallParser::TakeAfterCall(char byte, ReplyDelta& delta) {
  const MarkerMatcher::Result result = close_.Match(byte);
  if (result == MarkerMatcher::Result::kAbsent) {
    GoOnWithoutClosing(delta);
    return false;
  }
  if (result == MarkerMatcher::Result::kFound) {
    close_.Release();
    state_ = State::kContent;
  }
  return true;
}

void ToolCallParser::StartCall(bool announced) {
  state_ = State::kCall;
  reader_.emplace(announced ? nullptr : tools_.get());
  before_reader_ = open_.Release();
  reported_ = false;
}

void ToolCallParser::Report(ReplyDelta& delta) {
  if (!reader_->begun()) return;
  const bool first = !std::exchange(reported_, true);
  if (first) ++calls_;
  std::string arguments = reader_->TakeArguments();
  if (arguments.empty() || (calls_ > 1 && !parallel_)) return;
  delta.tool_calls.push_back({calls_ - 1, first ? reader_->name() : "", std::move(arguments)});
}

void ToolCallParser::EndCall(ReplyDelta& delta) {
  Report(delta);
  if (!reader_->begun()) delta.content += before_reader_;
  at_boundary_ = reader_->begun() && IsBlank(reader_->leftover());
  if (!at_boundary_) delta.content += reader_->leftover();
  state_ = at_boundary_ ? State::kAfterCall : State::kContent;
}

void ToolCallParser::GoOnWithoutClosing(ReplyDelta& delta) {
  state_ = State::kContent;
  Push(close_.Release(), delta);
}

}  // namespace baton
