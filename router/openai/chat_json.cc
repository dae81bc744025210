#include "router/openai/chat_json.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace baton {
namespace {

constexpr Unsupported kUnsupportedInChat[] = {
    {"functions", "[]"},  {"function_call", R"("none"|"auto")"},
    {"documents", "[]"},  {"chat_template"},
    {"reasoning_effort"}, {"mm_processor_kwargs", "{}"},
};
constexpr Unsupported kUnsupportedInMessage[] = {
    {"function_call"}, {"audio"}, {"refusal", R"("")"}};
constexpr Unsupported kOnlyInChat[] = {
    {"tools", "[]"},
    {"tool_choice", R"("none"|"auto")"},
    {"chat_template_kwargs", "{}"},
    {"add_generation_prompt", "true"},
    {"continue_final_message", "false"},
};

void RequireFunction(const Fields& object) {
  if (object.String("type").value_or("function") != "function") {
    object.Fail("type", "only function is supported");
  }
  object.Require("function");
}

std::string ReadContent(const Fields& message) {
  const std::optional<JsonView> content = message.Find("content");
  // OpenAI lets only the assistant say nothing.
  if (message.Text("role") != "assistant") message.Require("content");
  if (!content || !content->is_array()) return message.Text("content");
  std::string text;
  const char* separator = "";
  message.ForEachObject("content", [&](const Fields& part) {
    if (part.Text("type") != "text") part.Fail("type", "only text is supported");
    part.Require("text");
    absl::StrAppend(&text, std::exchange(separator, "\n"), part.Text("text"));
  });
  return text;
}

void ReadCall(const Fields& fields, v1::ToolCall& call) {
  RequireFunction(fields);
  const Fields function = fields.Object("function");
  call.set_id(fields.Text("id"));
  call.set_name(function.Text("name"));
  // OpenAI's are a string. Clients that were written for transformers send the object itself.
  const std::optional<JsonView> arguments = function.Find("arguments");
  call.set_arguments(arguments && arguments->is_object() ? std::string(arguments->text())
                                                         : function.Text("arguments"));
}

void ReadMessage(const Fields& fields, v1::ChatMessage& message) {
  fields.Refuse(kUnsupportedInMessage);
  message.set_role(fields.Text("role"));
  message.set_content(ReadContent(fields));
  message.set_name(fields.Text("name"));
  message.set_tool_call_id(fields.Text("tool_call_id"));
  message.set_reasoning(fields.Text(fields.Find("reasoning") ? "reasoning" : "reasoning_content"));
  fields.ForEachObject("tool_calls",
                       [&](const Fields& call) { ReadCall(call, *message.add_tool_calls()); });
}

void ReadTool(const Fields& fields, v1::Tool& tool) {
  RequireFunction(fields);
  const Fields function = fields.Object("function");
  tool.set_name(function.Text("name"));
  if (auto text = function.String("description")) tool.set_description(*std::move(text));
  tool.set_parameters(function.ObjectText("parameters"));
  tool.set_strict(function.Flag("strict"));
}

void ReadToolChoice(const Fields& body, v1::Chat& chat) {
  const std::optional<JsonView> choice = body.Find("tool_choice");
  if (!choice) return;
  if (choice->is_object()) {
    const Fields named = body.Object("tool_choice");
    RequireFunction(named);
    return chat.set_tool_name(named.Object("function").Text("name"));
  }
  const std::string mode = choice->is_string() ? choice->String() : "";
  if (mode == "auto") return chat.set_tool_mode(v1::TOOL_MODE_AUTO);
  if (mode == "none") return chat.set_tool_mode(v1::TOOL_MODE_NONE);
  if (mode == "required") return chat.set_tool_mode(v1::TOOL_MODE_REQUIRED);
  body.Fail("tool_choice", "must be auto, none, required, or an object that names a function");
}

}  // namespace

v1::Chat ReadChat(const Fields& body) {
  v1::Chat chat;
  body.Refuse(kUnsupportedInChat);
  body.Require("messages");
  body.ForEachObject("messages",
                     [&](const Fields& message) { ReadMessage(message, *chat.add_messages()); });
  body.ForEachObject("tools", [&](const Fields& tool) { ReadTool(tool, *chat.add_tools()); });
  ReadToolChoice(body, chat);
  if (auto value = body.Bool("parallel_tool_calls")) chat.set_parallel_tool_calls(*value);
  if (auto value = body.Bool("add_generation_prompt")) chat.set_add_generation_prompt(*value);
  chat.set_continue_final_message(body.Flag("continue_final_message"));
  chat.set_chat_template_kwargs(body.ObjectText("chat_template_kwargs"));
  return chat;
}

void RefuseChatFields(const Fields& body) {
  body.Refuse(kOnlyInChat);
  body.Refuse(kUnsupportedInChat);
}

}  // namespace baton
