#include "text/chat/reply_plan.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "text/chat/call_grammar.h"

namespace baton {
namespace {

using Mode = ToolChoice::Mode;
using Spec = GrammarSpec;

// Where the reply starts.
enum class Thinking { kMayOpen, kOpen, kOver };

Thinking ThinkingAtEnd(const ThinkingSyntax& syntax, const Conversation& conversation,
                       const ChatPrompt& prompt) {
  if (conversation.continue_final_message && !conversation.messages.empty() &&
      !IsBlank(conversation.messages.back().content)) {
    const std::string& so_far = conversation.messages.back().content;
    const size_t open = so_far.rfind(syntax.open);
    const bool is_open =
        open != std::string::npos && so_far.find(syntax.close, open) == std::string::npos;
    return is_open ? Thinking::kOpen : Thinking::kOver;
  }
  const std::string_view text = absl::StripTrailingAsciiWhitespace(prompt.text);
  if (text.ends_with(syntax.open)) return Thinking::kOpen;
  return text.ends_with(syntax.close) ? Thinking::kOver : Thinking::kMayOpen;
}

Spec AfterThinking(const ThinkingSyntax& syntax, Thinking thinking, Spec answer) {
  Spec thought =
      Spec::Sequence({Spec::TextUntil(std::string(syntax.close)), Spec::Regex("\\n{0,2}")});
  if (thinking == Thinking::kMayOpen) {
    thought = Spec::Optional(Spec::Sequence({Spec::Marker(std::string(syntax.open)), thought}));
  }
  return Spec::Sequence({std::move(thought), std::move(answer)});
}

// Those that the reply may call.
absl::StatusOr<std::span<const ChatTool>> CallableTools(std::span<const ChatTool> tools,
                                                        const ToolChoice& choice) {
  if (choice.mode == Mode::kNone) return tools.first(0);
  if (choice.mode == Mode::kRequired && tools.empty()) {
    return absl::InvalidArgumentError("tool_choice: needs tools");
  }
  if (choice.mode != Mode::kNamed) return tools;
  const auto named = std::ranges::find(tools, choice.name, &ChatTool::name);
  if (named != tools.end()) return std::span(named, 1);
  return absl::InvalidArgumentError(absl::StrCat("tool_choice: no tool is named ", choice.name));
}

}  // namespace

absl::StatusOr<ReplyPlan> PlanReply(const ReplyFormat& format, const Conversation& conversation,
                                    const ChatPrompt& prompt, const ToolChoice& choice,
                                    std::optional<Spec> structured) {
  ASSIGN_OR_RETURN(const std::span<const ChatTool> tools,
                   CallableTools(conversation.tools, choice));
  std::optional<Spec> grammar = std::move(structured);
  std::optional<ToolCallParser> tool_parser;
  if (!tools.empty()) {
    const bool forced = choice.mode != Mode::kAuto;
    if (!forced && format.tools == nullptr) {
      return absl::InvalidArgumentError(
          "tool_choice: \"auto\" needs to know how the model writes a call, which its chat "
          "template does not show; require a call, or start the server with --tool-call-parser");
    }
    const ToolSyntax& syntax = format.tools != nullptr ? *format.tools : kLlamaTools;
    const bool parallel = choice.parallel && choice.mode != Mode::kNamed;
    ToolNames names;
    for (const ChatTool& tool : tools) names.insert(tool.name);
    tool_parser.emplace(syntax, std::move(names), parallel);
    if (forced || grammar || std::ranges::any_of(tools, &ChatTool::strict)) {
      absl::StatusOr<Spec> calls = CallGrammar(syntax, tools, parallel, forced);
      RETURN_IF_ERROR(Annotate(calls.status(), "tools"));
      grammar = forced    ? *std::move(calls)
                : grammar ? Spec::AnyOf({*std::move(grammar), *std::move(calls)})
                          : TextOrCalls(syntax, *std::move(calls));
    }
  }

  const Thinking thinking = format.thinking != nullptr
                                ? ThinkingAtEnd(*format.thinking, conversation, prompt)
                                : Thinking::kOver;
  std::optional<ThinkingParser> thinking_parser;
  if (thinking != Thinking::kOver) {
    thinking_parser.emplace(*format.thinking, /*already_open=*/thinking == Thinking::kOpen);
    if (grammar) grammar = AfterThinking(*format.thinking, thinking, *std::move(grammar));
  }
  return ReplyPlan{{std::move(thinking_parser), std::move(tool_parser)}, std::move(grammar)};
}

}  // namespace baton
