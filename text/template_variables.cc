#include "text/template_variables.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "text/chat/syntax.h"
#include "text/jinja/budget.h"
#include "text/jinja/from_json.h"
#include "text/utf8.h"

namespace baton {
namespace {

using jinja::Author;
using jinja::Dict;
using jinja::Text;
using jinja::Value;

// Templates such as Zephyr's write '<|' + role + '|>'.
constexpr std::string_view kUsualRoles[] = {"system", "developer", "user",   "assistant",
                                            "tool",   "function",  "ipython"};

// Fields of the request, which kwargs would change behind the back of the code that reads them.
constexpr std::string_view kReservedKwargs[] = {"messages", "tools", "chat_template",
                                                "add_generation_prompt", "continue_final_message"};

// Puts the path to an object before an error that begins with one of its fields.
absl::Status Within(std::string_view path, const absl::Status& status) {
  return status.ok() ? status : jinja::Error(path, ".", status.message());
}

absl::Status CheckUtf8(std::string_view field, std::string_view text) {
  return IsValidUtf8(text) ? absl::OkStatus() : jinja::Error(field, ": is not valid UTF-8");
}

absl::Status SetText(Dict& fields, std::string_view key, const std::string& text) {
  fields.Set(key, Text(text, Author::kUser));
  return CheckUtf8(key, text);
}

absl::Status SetJson(Dict& fields, std::string_view key, std::string_view json) {
  absl::StatusOr<Value> value = jinja::FromJson(json);
  RETURN_IF_ERROR(Annotate(value.status(), key));
  fields.Set(key, *std::move(value));
  return absl::OkStatus();
}

Text WithReplyMarkers(std::string_view content) {
  Text text;
  size_t done = 0;
  for (size_t i = 0; i < content.size(); ++i) {
    for (const std::string_view marker : kReplyMarkers) {
      if (content[i] != marker[0] || !content.substr(i).starts_with(marker)) continue;
      text.Append(content.substr(done, i - done), Author::kUser);
      text.Append(marker, Author::kTemplate);
      done = i + marker.size();
    }
  }
  text.Append(content.substr(done), Author::kUser);
  return text;
}

template <typename Item, typename Convert>
absl::StatusOr<Value> ToList(std::string_view field, const std::vector<Item>& items,
                             const Convert& convert) {
  std::vector<Value> values;
  size_t weight = 0;
  for (const Item& item : items) {
    absl::StatusOr<Dict> fields = convert(item);
    if (!fields.ok()) return Within(absl::StrCat(field, "[", values.size(), "]"), fields.status());
    weight += Value::kItemBytes + values.emplace_back(*std::move(fields)).weight();
    RETURN_IF_ERROR(Annotate(jinja::CheckSize(weight), field));
  }
  return Value(std::move(values));
}

void SetFunction(Dict& fields, Dict function) {
  fields.Set("type", jinja::TemplateText("function"));
  fields.Set("function", std::move(function));
}

absl::StatusOr<Dict> FromToolCall(const ChatToolCall& call) {
  Dict fields;
  if (!call.id.empty()) RETURN_IF_ERROR(SetText(fields, "id", call.id));
  Dict function;
  RETURN_IF_ERROR(Within("function", SetText(function, "name", call.name)));
  const std::string_view arguments = call.arguments;
  RETURN_IF_ERROR(
      Within("function", SetJson(function, "arguments", arguments.empty() ? "{}" : arguments)));
  SetFunction(fields, std::move(function));
  return fields;
}

absl::StatusOr<Dict> FromTool(const ChatTool& tool) {
  Dict function;
  RETURN_IF_ERROR(Within("function", SetText(function, "name", tool.name)));
  if (tool.description) {
    RETURN_IF_ERROR(Within("function", SetText(function, "description", *tool.description)));
  }
  if (!tool.parameters.empty()) {
    RETURN_IF_ERROR(Within("function", SetJson(function, "parameters", tool.parameters)));
  }
  Dict fields;
  SetFunction(fields, std::move(function));
  return fields;
}

absl::StatusOr<Dict> FromMessage(const ChatMessage& message, std::string_view suffix) {
  RETURN_IF_ERROR(CheckUtf8("role", message.role));
  RETURN_IF_ERROR(CheckUtf8("content", message.content));
  Dict fields;
  const bool usual = absl::c_linear_search(kUsualRoles, message.role);
  fields.Set("role", Text(message.role, usual ? Author::kTemplate : Author::kUser));
  Text content = message.role == "assistant" ? WithReplyMarkers(message.content)
                                             : Text(message.content, Author::kUser);
  content.Append(suffix, Author::kUser);
  fields.Set("content", std::move(content));
  if (!message.tool_calls.empty()) {
    ASSIGN_OR_RETURN(Value calls, ToList("tool_calls", message.tool_calls, FromToolCall));
    fields.Set("tool_calls", std::move(calls));
  }
  for (const auto& [key, text] :
       {std::pair("reasoning", &message.reasoning),
        std::pair("reasoning_content", &message.reasoning),
        std::pair("tool_call_id", &message.tool_call_id), std::pair("name", &message.name)}) {
    if (!text->empty()) RETURN_IF_ERROR(SetText(fields, key, *text));
  }
  return fields;
}

absl::Status SetKwargs(std::string_view json, Dict& variables) {
  if (json.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Value kwargs, jinja::FromJson(json));
  if (!kwargs.Is<Dict>()) return jinja::Error("must be an object");
  for (const auto& [name, value] : kwargs.As<Dict>()->entries()) {
    if (absl::c_linear_search(kReservedKwargs, name.view())) {
      return jinja::Error("must not set ", name.view());
    }
    variables.Set(name, value);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetTemplateVariables(const Conversation& conversation, std::string_view last_suffix,
                                  Dict& variables) {
  const auto from_message = [&](const ChatMessage& message) {
    return FromMessage(message, &message == &conversation.messages.back() ? last_suffix : "");
  };
  ASSIGN_OR_RETURN(Value messages, ToList("messages", conversation.messages, from_message));
  ASSIGN_OR_RETURN(Value tools, ToList("tools", conversation.tools, FromTool));
  variables.Set("messages", std::move(messages));
  variables.Set("tools", conversation.tools.empty() ? jinja::None{} : std::move(tools));
  variables.Set("documents", jinja::None{});
  variables.Set("add_generation_prompt", conversation.add_generation_prompt);
  return Annotate(SetKwargs(conversation.template_kwargs, variables), "chat_template_kwargs");
}

}  // namespace baton
