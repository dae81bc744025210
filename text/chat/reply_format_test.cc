#include "text/chat/reply_format.h"

#include "base/files/file.h"
#include "base/testing.h"

namespace baton {
namespace {

std::string Choose(std::string_view source, std::string_view tool_call_parser = "",
                   std::string_view reasoning_parser = "") {
  const absl::StatusOr<ReplyFormat> format =
      ChooseReplyFormat(ChatTemplate::FromSource(source, {{"eos_token", "</s>"}}).value(),
                        tool_call_parser, reasoning_parser);
  return format.ok() ? ToString(*format) : std::string(format.status().message());
}

std::string Style(std::string_view name) {
  return ReadFile(absl::StrCat("text/testdata/templates/", name, ".jinja")).value();
}

TEST(ReplyFormatTest, TheTemplateShowsTheSyntax) {
  EXPECT_EQ(Choose(Style("thinking")), "tool calls: hermes, thinking: qwen3");
  EXPECT_EQ(Choose(Style("modes")), "tool calls: hermes, thinking: none");
  EXPECT_EQ(Choose(Style("headers")), "tool calls: llama3_json, thinking: none");
  EXPECT_EQ(Choose(Style("alternating")), "tool calls: none, thinking: none");
  EXPECT_EQ(Choose("<tool_call>\n{function} [THINK]"), "tool calls: none, thinking: mistral");
  EXPECT_EQ(Choose("{{ raise_exception('No tools.') }}"), "tool calls: none, thinking: none");
  EXPECT_EQ(ToString(ChooseReplyFormat(std::nullopt, "", "").value()),
            "tool calls: none, thinking: none");
}

TEST(ReplyFormatTest, EachFlagWinsOverIt) {
  EXPECT_EQ(Choose(Style("thinking"), "llama3_json"), "tool calls: llama3_json, thinking: qwen3");
  EXPECT_EQ(Choose(Style("thinking"), "none", "none"), "tool calls: none, thinking: none");
  EXPECT_EQ(Choose("", "hermes", "deepseek_r1"), "tool calls: hermes, thinking: qwen3");
}

TEST(ReplyFormatTest, AnUnknownNameIsRefusedWithTheKnownOnes) {
  EXPECT_EQ(
      Choose("", "pythonic"),
      "--tool-call-parser: pythonic is not supported; choose one of hermes, llama3_json, none");
  EXPECT_THAT(Choose("", "", "granite"), testing::StartsWith("--reasoning-parser: granite"));
}

}  // namespace
}  // namespace baton
