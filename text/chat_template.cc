#include "text/chat_template.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "text/jinja/budget.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/parser.h"
#include "text/jinja/strings.h"
#include "text/template_files.h"
#include "text/template_variables.h"
#include "text/tokenizer_config.h"
#include "text/utf8.h"

namespace baton {
namespace {

constexpr std::string_view kChatMl = R"(
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
{%- endif %})";

// Follows a message that is to be continued, to show where the template put its end. If the space
// is gone, the template trims messages.
constexpr std::string_view kEndOfMessage = "THE_REPLY_GOES_ON_HERE ";

absl::StatusOr<jinja::Text> CutAtEndOfMessage(const jinja::Text& text) {
  const size_t end = text.view().rfind(kEndOfMessage.substr(0, kEndOfMessage.size() - 1));
  if (end == std::string_view::npos) {
    return jinja::Error("continue_final_message: the chat template leaves the last message out");
  }
  const std::string_view kept = text.view().substr(0, end);
  const bool trims = !text.view().substr(end).starts_with(kEndOfMessage);
  return text.Slice(trims ? StripBack(kept, jinja::IsSpace) : kept);
}

bool KnowsDevelopers(std::string_view source) {
  return absl::StrContains(source, "'developer'") || absl::StrContains(source, "\"developer\"");
}

// Many templates take only one system message, and only as the first.
Conversation WithDevelopersAsSystem(Conversation conversation) {
  std::vector<ChatMessage> messages = {{.role = "system"}};
  for (ChatMessage& message : conversation.messages) {
    if (message.role != "system" && message.role != "developer") {
      messages.push_back(std::move(message));
    } else if (!message.content.empty()) {
      std::string& system = messages[0].content;
      absl::StrAppend(&system, system.empty() ? "" : "\n\n", message.content);
    }
  }
  conversation.messages = std::move(messages);
  return conversation;
}

}  // namespace

struct ChatTemplate::Parsed {
  std::string source;
  jinja::Program program;
};

absl::StatusOr<std::shared_ptr<const ChatTemplate::Parsed>> ChatTemplate::Parse(
    std::string_view source) {
  absl::StatusOr<jinja::Program> program = jinja::Parse(source);
  RETURN_IF_ERROR(Annotate(program.status(), "chat template"));
  return std::make_shared<const Parsed>(Parsed{std::string(source), *std::move(program)});
}

absl::StatusOr<std::optional<ChatTemplate>> ChatTemplate::Load(const std::filesystem::path& folder,
                                                               std::string_view flag) {
  ASSIGN_OR_RETURN(TokenizerConfig config, ReadTokenizerConfig(folder));
  ASSIGN_OR_RETURN(const TemplateFiles files, FindTemplateFiles(folder, flag));
  if (!files.plain) return std::nullopt;
  auto loaded = FromSource(files.plain->source, std::move(config.special_tokens));
  RETURN_IF_ERROR(Annotate(loaded.status(), files.plain->origin));
  if (files.with_tools) {
    auto with_tools = Parse(files.with_tools->source);
    RETURN_IF_ERROR(Annotate(with_tools.status(), files.with_tools->origin));
    loaded->with_tools_ = *std::move(with_tools);
  }
  return *std::move(loaded);
}

absl::StatusOr<ChatTemplate> ChatTemplate::FromSource(std::string_view source,
                                                      SpecialTokens special_tokens) {
  ChatTemplate chat;
  ASSIGN_OR_RETURN(chat.plain_, Parse(source));
  chat.with_tools_ = chat.plain_;
  chat.special_tokens_ = std::move(special_tokens);
  return chat;
}

ChatTemplate ChatTemplate::ChatMl() {
  absl::StatusOr<ChatTemplate> chat_ml = FromSource(kChatMl, {});
  CHECK_OK(chat_ml);
  return *std::move(chat_ml);
}

absl::StatusOr<ChatPrompt> ChatTemplate::Render(const Conversation& conversation,
                                                absl::Time now) const {
  const bool continues = conversation.continue_final_message;
  if (continues && conversation.add_generation_prompt) {
    return jinja::Error("continue_final_message: excludes add_generation_prompt");
  }
  const Parsed& parsed = conversation.tools.empty() ? *plain_ : *with_tools_;
  if (std::ranges::count(conversation.messages, "developer", &ChatMessage::role) > 0 &&
      !KnowsDevelopers(parsed.source)) {
    return Render(WithDevelopersAsSystem(conversation), now);
  }
  jinja::Dict variables;
  for (const auto& [name, token] : special_tokens_) variables.Set(name, jinja::TemplateText(token));
  RETURN_IF_ERROR(SetTemplateVariables(conversation, continues ? kEndOfMessage : "", variables));
  absl::StatusOr<jinja::Text> text = jinja::Render(parsed.program, variables, absl::ToTimeT(now));
  RETURN_IF_ERROR(Annotate(text.status(), "messages: chat template"));
  if (continues) {
    ASSIGN_OR_RETURN(*text, CutAtEndOfMessage(*text));
  }
  return ChatPrompt{std::string(text->view()), text->UserSpans()};
}

const std::string& ChatTemplate::source() const { return plain_->source; }

}  // namespace baton
