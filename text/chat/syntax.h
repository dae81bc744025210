// How models write their thinking and their tool calls.
#pragma once

#include <string_view>

namespace baton {

// At the start of a reply: open, any text, close.
struct ThinkingSyntax {
  std::string_view open;
  std::string_view close;
};

inline constexpr ThinkingSyntax kThinkTags = {"<think>", "</think>"};
inline constexpr ThinkingSyntax kThinkBrackets = {"[THINK]", "[/THINK]"};

// A call is `open`, a JSON object with a name and arguments, and `close`.
struct ToolSyntax {
  std::string_view open;
  std::string_view close;
  // A call needs no `open` if it starts the reply or follows another.
  bool bare;
  // What the model was taught to call the arguments. Either name is understood.
  std::string_view arguments_key;
  // What it writes between two calls.
  std::string_view separator;
};

inline constexpr ToolSyntax kHermesTools = {"<tool_call>", "</tool_call>", false, "arguments",
                                            "\n"};
inline constexpr ToolSyntax kLlamaTools = {"<|python_tag|>", "", true, "parameters", "; "};

// Each of these is a special token in some tokenizer.
inline constexpr std::string_view kReplyMarkers[] = {
    kThinkTags.open,   kThinkTags.close,   kThinkBrackets.open, kThinkBrackets.close,
    kHermesTools.open, kHermesTools.close, kLlamaTools.open};

}  // namespace baton
