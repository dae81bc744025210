// Which syntax a model's replies have. Chosen once, at start-up.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "text/chat/syntax.h"
#include "text/chat_template.h"

namespace baton {

struct ReplyFormat {
  // Null where the model has no known syntax.
  const ToolSyntax* tools = nullptr;
  const ThinkingSyntax* thinking = nullptr;
};

// The flags take vLLM's names, or "none". Where one is empty, the template decides, by how it
// writes a call and whether it knows a marker of thinking. The error for an unknown name gives the
// flag and the known ones.
absl::StatusOr<ReplyFormat> ChooseReplyFormat(const std::optional<ChatTemplate>& chat_template,
                                              std::string_view tool_call_parser,
                                              std::string_view reasoning_parser);

// For the log, as in "tool calls: hermes, thinking: none".
std::string ToString(const ReplyFormat& format);

}  // namespace baton
