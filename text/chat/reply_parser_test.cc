#include "text/chat/reply_parser.h"

#include <random>

#include "base/testing.h"
#include "text/chat/parser_testing.h"

namespace baton {
namespace {

// Kinds of ParserOfKind(), which add up.
constexpr int kMayThink = 1;
constexpr int kThinking = 2;
constexpr int kHermes = 3;
constexpr int kLlama = 6;
constexpr int kOneCall = 9;

// Reads "reasoning|content|name(arguments)...".
std::string Show(const ReplyDelta& delta) {
  std::string text = absl::StrCat(delta.reasoning, "|", delta.content, "|");
  for (const ToolCallDelta& call : delta.tool_calls) {
    absl::StrAppend(&text, call.name, "(", call.arguments, ")");
  }
  return text;
}

// Also checks the reply cut short at every byte, unless that splits a character.
std::string Parse(int kind, std::string_view text) {
  for (size_t size = 0; size <= text.size(); ++size) {
    if (size == text.size() || (text[size] & 0xC0) != 0x80) CheckParser(kind, text.substr(0, size));
  }
  return Show(ParseInSteps(ParserOfKind(kind), text, text.size()));
}

TEST(ThinkingTest, OnlyTheStartOfAReplyIsThinking) {
  EXPECT_EQ(Parse(kMayThink, "\n<think>\na\n\nb <\n</think>\n\n c</think>\n"),
            "a\n\nb <| c</think>\n|");
  EXPECT_EQ(Parse(kMayThink, "<think>\n\n</think>\n\nc"), "|c|");
  EXPECT_EQ(Parse(kMayThink, " a<think>b</think>"), "| a<think>b</think>|");
  EXPECT_EQ(Parse(kMayThink, "\n<thin"), "|\n<thin|");
}

TEST(ThinkingTest, ThePromptMayHaveOpenedIt) {
  EXPECT_EQ(Parse(kThinking, "a\n</think>b"), "a|b|");
  EXPECT_EQ(Parse(kThinking, "</think>b"), "|b|");
  EXPECT_EQ(Parse(kThinking, "<think>a<</think>b"), "a<|b|");
}

TEST(ThinkingTest, UnfinishedThinkingLosesNothingAndMakesNoCall) {
  EXPECT_EQ(Parse(kMayThink, "<think>é\n</thi"), "é\n</thi||");
  EXPECT_EQ(Parse(kThinking + kHermes, R"(<tool_call>{"name":"f"})"),
            R"(<tool_call>{"name":"f"}||)");
}

TEST(HermesTest, ReadsCallsAfterThinkingAndContent) {
  EXPECT_EQ(Parse(kMayThink + kHermes, R"(<think>
t
</think>

Wait.
<tool_call>
{"name": "f", "arguments": {"a": "}\\", "b": [{"c": "\"</tool_call>é"}]}}
</tool_call>
<tool_call>
{"name": "g", "arguments": {}}
</tool_call>
)"),
            R"(t|Wait.|f({"a": "}\\", "b": [{"c": "\"</tool_call>é"}]})g({}))");
}

TEST(HermesTest, ReadsTheOtherSpellingsOfACall) {
  for (const char* call : {R"({"arguments": {"a":1}, "name": "f"}</tool_call>)",
                           R"({"name": "\u0066", "arguments": "{\"a\":1}"}</tool_call>)",
                           R"({"type": "function", "name" : "f", "parameters":{"a":1}, "id": "7"})",
                           R"({"name": "f", "arguments": {"a":1} </tool_call>)"}) {
    EXPECT_EQ(Parse(kHermes, absl::StrCat("<tool_call>", call, R"(<tool_call>{"name":"g"})")),
              R"(||f({"a":1})g({}))");
  }
}

TEST(HermesTest, WhatIsNoCallIsContent) {
  for (const char* text :
       {"a <tool_call> b </tool_call> ", R"(<tool_call>{"name": "f", "argu)", "<tool_call>{}",
        R"(<tool_call>{"arguments": {"a": 1}}</tool_call>)", R"(<tool_call>{"name": 1})",
        R"(<tool_call>{"name": "f", "arguments": "a"})", R"(<tool_call>{"name": "\q"})",
        R"({"name": "f", "arguments": {}})", " \n"}) {
    EXPECT_EQ(Parse(kHermes, text), absl::StrCat("|", text, "|"));
  }
  EXPECT_EQ(Parse(kHermes, R"(<tool_call><tool_call>{"name":"f"}</tool_call> b)"),
            "|<tool_call> b|f({})");
}

TEST(HermesTest, ACallThatGoesWrongKeepsItsText) {
  const std::string start = R"(<tool_call>{"name": "f", "arguments": )";
  EXPECT_EQ(Parse(kHermes, start + R"({"a": "é)"), R"(||f({"a": "é))");
  EXPECT_EQ(Parse(kHermes, start + "{'a': [1</tool_call>b"), "|b|f({'a': [1)");
  EXPECT_EQ(Parse(kHermes, start + R"({}, "why": 1})"), R"(|, "why": 1}|f({}))");
}

TEST(HermesTest, SendsArgumentsAsTheyCome) {
  ReplyParser parser = ParserOfKind(kHermes);
  EXPECT_EQ(Show(parser.Push("Hi\n<tool")), "|Hi|");
  EXPECT_EQ(Show(parser.Push(R"(_call>{"name": "f", "arguments": )")), "||");
  EXPECT_FALSE(parser.has_tool_calls());
  EXPECT_EQ(Show(parser.Push(R"({"a": "b)")), R"(||f({"a": "b))");
  EXPECT_EQ(Show(parser.Push(R"(c"}})")), R"(||(c"}))");
}

TEST(LlamaTest, ReadsCallsWithOrWithoutTheTag) {
  const std::string call = R"({"name": "f", "parameters": {"a": ";"}})";
  EXPECT_EQ(Parse(kLlama, "\n" + call + "; " + call + call),
            R"(||f({"a": ";"})f({"a": ";"})f({"a": ";"}))");
  EXPECT_EQ(Parse(kLlama, "So: <|python_tag|>" + call), R"(|So:|f({"a": ";"}))");
  EXPECT_EQ(Parse(kLlama + kOneCall, call + ";" + call + " b"), R"(| b|f({"a": ";"}))");
}

TEST(LlamaTest, OtherJsonIsContentAndIsNotHeldBack) {
  for (const char* text : {R"({"name": "f"})", R"({"name": "Ayana", "parameters": {}})",
                           R"({"a": {"name": "f", "parameters": {}}})",
                           R"(Try {"name": "f", "parameters": {}})", "<|python_tag|>print(1)"}) {
    EXPECT_EQ(Parse(kLlama, text), absl::StrCat("|", text, "|"));
  }
  EXPECT_EQ(ParserOfKind(kLlama).Push(R"({"name": "Ayana", "age")").content,
            R"({"name": "Ayana", "age")");
}

TEST(ReplyParserTest, NeedsOnlyItsOwnMarkers) {
  const ReplyParser parser = ParserOfKind(kMayThink + kLlama);
  EXPECT_TRUE(parser.NeedsToken("</think>"));
  EXPECT_TRUE(parser.NeedsToken("<|python_tag|>"));
  EXPECT_FALSE(parser.NeedsToken("<tool_call>"));
  EXPECT_FALSE(parser.NeedsToken(""));
  EXPECT_FALSE(ReplyParser().NeedsToken("</think>"));
}

TEST(ReplyParserTest, RandomRepliesStreamAsTheyReadWhole) {
  constexpr const char* kParts[] = {"<think>",
                                    "</think>",
                                    "<tool_call>",
                                    "</tool_call>",
                                    "<|python_tag|>",
                                    "<",
                                    "</t",
                                    "{",
                                    "}",
                                    "}",
                                    "\"",
                                    "\\",
                                    ":",
                                    ",",
                                    ";",
                                    " ",
                                    "\n",
                                    "z",
                                    "é",
                                    R"("z")",
                                    R"("name":)",
                                    R"("arguments":)",
                                    R"({"name":"z",)",
                                    R"(<tool_call>{"name":"z","arguments":{)",
                                    R"({"name":"z","parameters":{}})",
                                    R"(<tool_call>{"arguments":{"z":1},)",
                                    R"("name":"z"})"};
  std::mt19937 random(1);
  int with_calls = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (int i = random() % 12; i > 0; --i) text += kParts[random() % std::size(kParts)];
    const int kind = round % kParserKinds;
    CheckParser(kind, text);
    with_calls += !ParseInSteps(ParserOfKind(kind), text, 3).tool_calls.empty();
  }
  EXPECT_GT(with_calls, 1000);
}

}  // namespace
}  // namespace baton
