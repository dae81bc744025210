// What a client sends for a chat, and the prompt that a template makes of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/text_span.h"

namespace baton {

struct ChatToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // JSON text, which the template sees parsed. Empty means {}.
};

// The template always sees `role` and `content`, and each other field unless it is empty.
struct ChatMessage {
  std::string role;
  std::string content;
  std::string name;
  std::string reasoning;  // Also given as `reasoning_content`.
  std::vector<ChatToolCall> tool_calls;
  std::string tool_call_id;
};

// The template sees {"type": "function", "function": {"name", "description", "parameters"}}.
struct ChatTool {
  std::string name;
  std::optional<std::string> description;
  std::string parameters;  // A JSON Schema as text, whose keys keep their order. May be empty.
  bool strict = false;     // Even a call that was not forced must fit `parameters`.
};

struct Conversation {
  std::vector<ChatMessage> messages;
  std::vector<ChatTool> tools;
  // Further variables, as the text of a JSON object. May be empty.
  std::string template_kwargs;
  bool add_generation_prompt = true;
  // Ends the prompt with the last message's content. Excludes `add_generation_prompt`.
  bool continue_final_message = false;
};

// For Tokenizer::Encode(text, /*add_special_tokens=*/false, user_spans).
struct ChatPrompt {
  std::string text;
  // The bytes that came from the conversation, whatever the template did with them. Left out are
  // the usual roles, which some templates make part of a token, and the markers of
  // text/chat/syntax.h in an assistant's content, which are how a model writes.
  std::vector<TextSpan> user_spans;
};

}  // namespace baton
