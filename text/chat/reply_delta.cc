#include "text/chat/reply_delta.h"

namespace baton {

void ReplyDelta::Append(const ReplyDelta& next) {
  reasoning += next.reasoning;
  content += next.content;
  for (const ToolCallDelta& call : next.tool_calls) {
    if (!tool_calls.empty() && tool_calls.back().index == call.index) {
      tool_calls.back().arguments += call.arguments;
    } else {
      tool_calls.push_back(call);
    }
  }
}

}  // namespace baton
