#include "text/chat/reply_format.h"

#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"

namespace baton {
namespace {

template <typename Syntax>
struct Named {
  std::string_view name;
  const Syntax* syntax;
};

constexpr Named<ToolSyntax> kToolNames[] = {
    {"hermes", &kHermesTools}, {"llama3_json", &kLlamaTools}, {"none", nullptr}};

// The first two differ in vLLM by whether thinking must be opened. Here the prompt shows that.
constexpr Named<ThinkingSyntax> kThinkingNames[] = {{"qwen3", &kThinkTags},
                                                    {"deepseek_r1", &kThinkTags},
                                                    {"mistral", &kThinkBrackets},
                                                    {"none", nullptr}};

template <typename Syntax>
absl::StatusOr<const Syntax*> ByName(std::span<const Named<Syntax>> names, std::string_view flag,
                                     std::string_view name) {
  std::string known;
  for (const Named<Syntax>& entry : names) {
    if (entry.name == name) return entry.syntax;
    absl::StrAppend(&known, known.empty() ? "" : ", ", entry.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": ", name, " is not supported; choose one of ", known));
}

template <typename Syntax>
std::string_view NameOf(std::span<const Named<Syntax>> names, const Syntax* syntax) {
  for (const Named<Syntax>& entry : names) {
    if (entry.syntax == syntax) return entry.name;
  }
  return "";
}

// What the template makes of a finished call shows the syntax, or else its instructions do. Its
// source would mislead: Qwen3-Coder's has <tool_call> too, but no JSON in it.
const ToolSyntax* DetectTools(const ChatTemplate& chat_template) {
  const ChatToolCall call = {"call00001", "probe", R"({"x": 1})"};
  const absl::StatusOr<ChatPrompt> prompt = chat_template.Render({
      .messages = {{.role = "user", .content = "?"},
                   {.role = "assistant", .tool_calls = {call}},
                   {.role = "tool", .content = "!", .tool_call_id = call.id}},
      .tools = {{call.name, "Probes.", R"({"type": "object", "required": ["x"],
                 "properties": {"x": {"type": "integer", "description": "Any."}}})"}},
  });
  if (!prompt.ok()) return nullptr;
  std::string text = prompt->text;
  std::erase_if(text, absl::ascii_isspace);
  if (absl::StrContains(text, absl::StrCat(kHermesTools.open, "{\""))) return &kHermesTools;
  if (absl::StrContains(text, R"({"name":"probe","parameters":{"x":1}})")) return &kLlamaTools;
  return nullptr;
}

const ThinkingSyntax* DetectThinking(const ChatTemplate& chat_template) {
  for (const ThinkingSyntax* syntax : {&kThinkTags, &kThinkBrackets}) {
    if (absl::StrContains(chat_template.source(), syntax->open) ||
        absl::StrContains(chat_template.source(), syntax->close)) {
      return syntax;
    }
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<ReplyFormat> ChooseReplyFormat(const std::optional<ChatTemplate>& chat_template,
                                              std::string_view tool_call_parser,
                                              std::string_view reasoning_parser) {
  ReplyFormat format;
  if (chat_template) format = {DetectTools(*chat_template), DetectThinking(*chat_template)};
  if (!tool_call_parser.empty()) {
    ASSIGN_OR_RETURN(format.tools,
                     ByName<ToolSyntax>(kToolNames, "--tool-call-parser", tool_call_parser));
  }
  if (!reasoning_parser.empty()) {
    ASSIGN_OR_RETURN(format.thinking, ByName<ThinkingSyntax>(kThinkingNames, "--reasoning-parser",
                                                             reasoning_parser));
  }
  return format;
}

std::string ToString(const ReplyFormat& format) {
  return absl::StrCat("tool calls: ", NameOf<ToolSyntax>(kToolNames, format.tools),
                      ", thinking: ", NameOf<ThinkingSyntax>(kThinkingNames, format.thinking));
}

}  // namespace baton
