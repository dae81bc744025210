#include "router/chat_request.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "router/field_error.h"

namespace baton {
namespace {

absl::StatusOr<ChatMessage> MessageOf(const v1::ChatMessage& given, size_t index) {
  if (given.role().empty()) {
    return FieldError(absl::StrCat("messages[", index, "].role"), "is required");
  }
  ChatMessage message = {.role = given.role(),
                         .content = given.content(),
                         .name = given.name(),
                         .reasoning = given.reasoning(),
                         .tool_call_id = given.tool_call_id()};
  for (const v1::ToolCall& call : given.tool_calls()) {
    if (call.name().empty()) {
      return FieldError(absl::StrCat("messages[", index, "].tool_calls[", message.tool_calls.size(),
                                     "].function.name"),
                        "is required");
    }
    message.tool_calls.push_back({call.id(), call.name(), call.arguments()});
  }
  return message;
}

absl::StatusOr<std::vector<ChatTool>> ToolsOf(const v1::Chat& chat) {
  RETURN_IF_ERROR(
      Require(chat.tools_size() <= kMaxTools, "tools", absl::StrCat("at most ", kMaxTools)));
  std::vector<ChatTool> tools;
  absl::flat_hash_set<std::string_view> names;
  for (const v1::Tool& given : chat.tools()) {
    if (given.name().empty() || !names.insert(given.name()).second) {
      return FieldError(absl::StrCat("tools[", tools.size(), "].function.name"),
                        given.name().empty() ? "is required" : "is that of an earlier tool");
    }
    tools.push_back(
        {.name = given.name(),
         .description = given.has_description() ? std::optional(given.description()) : std::nullopt,
         .parameters = given.parameters(),
         .strict = given.strict()});
  }
  return tools;
}

absl::StatusOr<Conversation> ConversationOf(const v1::Chat& chat) {
  if (chat.messages().empty()) return FieldError("messages", "must not be empty");
  RETURN_IF_ERROR(Require(chat.messages_size() <= kMaxMessages, "messages",
                          absl::StrCat("at most ", kMaxMessages)));
  if (chat.continue_final_message() && chat.add_generation_prompt()) {
    return FieldError("continue_final_message", "cannot go with add_generation_prompt");
  }
  Conversation conversation = {.template_kwargs = chat.chat_template_kwargs(),
                               .add_generation_prompt = chat.has_add_generation_prompt()
                                                            ? chat.add_generation_prompt()
                                                            : !chat.continue_final_message(),
                               .continue_final_message = chat.continue_final_message()};
  conversation.messages.reserve(chat.messages_size());
  for (const v1::ChatMessage& given : chat.messages()) {
    ASSIGN_OR_RETURN(ChatMessage message, MessageOf(given, conversation.messages.size()));
    conversation.messages.push_back(std::move(message));
  }
  ASSIGN_OR_RETURN(conversation.tools, ToolsOf(chat));
  return conversation;
}

absl::StatusOr<ToolChoice::Mode> ModeOf(const v1::Chat& chat) {
  if (chat.has_tool_name()) return ToolChoice::Mode::kNamed;
  switch (chat.tool_mode()) {
    case v1::TOOL_MODE_UNSPECIFIED:
    case v1::TOOL_MODE_AUTO:
      return ToolChoice::Mode::kAuto;
    case v1::TOOL_MODE_NONE:
      return ToolChoice::Mode::kNone;
    case v1::TOOL_MODE_REQUIRED:
      return ToolChoice::Mode::kRequired;
    default:
      return FieldError("tool_choice", "is not a known mode");
  }
}

}  // namespace

absl::StatusOr<RenderedChat> RenderChat(const v1::Chat& chat, bool add_special_tokens,
                                        const ServedModel& model, int max_model_len) {
  if (!model.chat_template) {
    return FieldError("messages", "the model has no chat template; --chat-template can give one");
  }
  RenderedChat rendered;
  ASSIGN_OR_RETURN(rendered.conversation, ConversationOf(chat));
  absl::StatusOr<ChatPrompt> prompt = model.chat_template->Render(rendered.conversation);
  if (!prompt.ok()) return AsFieldError(prompt.status());
  rendered.prompt = *std::move(prompt);
  ASSIGN_OR_RETURN(rendered.tokens, model.Encode({"messages", rendered.prompt.text,
                                                  add_special_tokens, rendered.prompt.user_spans},
                                                 max_model_len));
  return rendered;
}

absl::StatusOr<ReplyPlan> PlanChatReply(const v1::Chat& chat, const RenderedChat& rendered,
                                        const ServedModel& model,
                                        std::optional<GrammarSpec> structured) {
  ToolChoice choice = {.name = chat.tool_name(),
                       .parallel = !chat.has_parallel_tool_calls() || chat.parallel_tool_calls()};
  ASSIGN_OR_RETURN(choice.mode, ModeOf(chat));
  absl::StatusOr<ReplyPlan> plan = PlanReply(model.reply_format, rendered.conversation,
                                             rendered.prompt, choice, std::move(structured));
  if (!plan.ok()) return AsFieldError(plan.status());
  return plan;
}

}  // namespace baton
