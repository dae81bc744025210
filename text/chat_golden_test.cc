// Compares with what transformers gave. testdata/generate_chats.py makes the goldens.
#include <nlohmann/json.hpp>

#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/testing.h"
#include "tests/fixtures/real_model.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

using nlohmann::json;

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

Conversation ToConversation(const json& fields) {
  Conversation chat = {.template_kwargs = fields.value("kwargs", ""),
                       .add_generation_prompt = fields.value("add_generation_prompt", true),
                       .continue_final_message = fields.value("continue_final_message", false)};
  for (const json& turn : fields.at("messages")) {
    chat.messages.push_back({.role = turn.at("role"),
                             .content = turn.at("content"),
                             .name = turn.value("name", ""),
                             .reasoning = turn.value("reasoning", ""),
                             .tool_call_id = turn.value("tool_call_id", "")});
    for (const json& call : turn.value("tool_calls", json::array())) {
      chat.messages.back().tool_calls.push_back(
          {call.at("id"), call.at("name"), call.at("arguments")});
    }
  }
  for (const json& tool : fields.value("tools", json::array())) {
    chat.tools.push_back({.name = tool.at("name"), .parameters = tool.value("parameters", "")});
    if (tool.contains("description")) chat.tools.back().description = tool.value("description", "");
  }
  return chat;
}

void ExpectGoldens(const ChatTemplate& chat, const Tokenizer& tokenizer, const std::string& name) {
  const json file = ReadJsonFile("text/testdata/chat_goldens.json").value();
  for (size_t i = 0; i < file.at("conversations").size(); ++i) {
    SCOPED_TRACE(i);
    const json& golden = file.at(name).at(i);
    const absl::StatusOr<ChatPrompt> prompt = chat.Render(ToConversation(file["conversations"][i]));
    if (golden.contains("error")) {
      EXPECT_THAT(prompt, IsError(kInvalid, golden.value("error", "")));
      continue;
    }
    ASSERT_OK(prompt);
    EXPECT_EQ(prompt->text, golden.value("text", ""));
    // Transformers encodes the text with no spans, which golden_test.cc compares.
    EXPECT_EQ(tokenizer.Encode(prompt->text, false, prompt->user_spans).value(),
              golden.value("ids", tokenizer.Encode(prompt->text, false).value()));
  }
}

using TemplateStyleTest = testing::TestWithParam<std::string>;

TEST_P(TemplateStyleTest, RendersAsTransformers) {
  ASSERT_OK_AND_ASSIGN(const std::string source,
                       ReadFile("text/testdata/templates/" + GetParam() + ".jinja"));
  ASSERT_OK_AND_ASSIGN(
      const ChatTemplate chat,
      ChatTemplate::FromSource(source, {{"bos_token", "<s>"}, {"eos_token", "</s>"}}));
  ExpectGoldens(chat, Tokenizer::Load("text/testdata/qwen").value(), GetParam());
}

INSTANTIATE_TEST_SUITE_P(, TemplateStyleTest,
                         testing::Values("alternating", "headers", "modes", "thinking"),
                         [](const auto& test) { return test.param; });

TEST(JinjaTest, SnippetsRenderOrFailAsInJinja2) {
  const json goldens = ReadJsonFile("text/testdata/snippet_goldens.json").value();
  for (const auto& [source, golden] : goldens.items()) {
    const absl::StatusOr<ChatTemplate> chat = ChatTemplate::FromSource(source, {});
    const absl::StatusOr<ChatPrompt> prompt = chat.ok() ? chat->Render({}) : chat.status();
    if (golden.contains("error")) {
      EXPECT_THAT(prompt, IsError(kInvalid, "line 1: ")) << source;
    } else {
      EXPECT_EQ(prompt.ok() ? prompt->text : prompt.status().ToString(), golden.value("text", ""))
          << source;
    }
  }
}

TEST(RealModelTest, ChatsGetTheIdsOfTransformers) {
  const absl::StatusOr<std::string> folder = RealModelFolder();
  if (!folder.ok()) GTEST_SKIP() << kRealModel << " cannot be had: " << folder.status();
  ASSERT_OK_AND_ASSIGN(const std::optional<ChatTemplate> chat, ChatTemplate::Load(*folder));
  ASSERT_TRUE(chat.has_value());
  ExpectGoldens(*chat, Tokenizer::Load(*folder).value(), "real");
}

}  // namespace
}  // namespace baton
