#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

// What the folder's templates make of one message without tools, and with.
absl::StatusOr<std::string> RenderFrom(const TempFolder& folder, std::string_view flag = "") {
  ASSIGN_OR_RETURN(const std::optional<ChatTemplate> chat, ChatTemplate::Load(folder.path(), flag));
  if (!chat) return "no template";
  ASSIGN_OR_RETURN(const ChatPrompt plain, chat->Render({.messages = {{"user", " hi "}}}));
  ASSIGN_OR_RETURN(const ChatPrompt with_tools,
                   chat->Render({.messages = {{"user", " hi "}}, .tools = {{"f"}}}));
  return plain.text + "/" + with_tools.text;
}

TEST(TemplateFilesTest, EveryPlaceAndSpellingOfBosGivesTheSameIds) {
  const std::string source = "{{ bos_token + messages[0].content.strip() }}";
  const std::string quoted = '"' + source + '"';
  const struct {
    std::string file;
    std::string content;
    std::string in_config = "null";
  } places[] = {
      {"chat_template.jinja", source},
      {"chat_template.jinja", "\xEF\xBB\xBF" + source + "\r\n", R"([{"name": "broken"}])"},
      {"additional_chat_templates/default.jinja", source},
      {"chat_template.json", R"({"chat_template": )" + quoted + "}"},
      {"README.md", "-", quoted},
      {"README.md", "-",
       R"([{"name": "rag", "template": "x"}, {"name": "default", "template": )" + quoted + "}]"},
      {"README.md", "-", R"({"rag": "x", "default": )" + quoted + "}"},
  };
  for (const auto& place : places) {
    for (const char* bos :
         {R"("<|im_start|>")", R"({"content": "<|im_start|>", "lstrip": false})"}) {
      const TempFolder folder;
      folder.Write(place.file, place.content);
      folder.Write(
          "tokenizer_config.json",
          absl::StrCat(R"({"bos_token": )", bos, R"(, "chat_template": )", place.in_config, "}"));
      ASSERT_OK_AND_ASSIGN(const std::optional<ChatTemplate> chat,
                           ChatTemplate::Load(folder.path()));
      ASSERT_OK_AND_ASSIGN(const ChatPrompt prompt,
                           chat.value().Render({.messages = {{"user", " hi "}}}));
      EXPECT_THAT(Tokenizer::Synthetic(300).Encode(prompt.text, false, prompt.user_spans).value(),
                  testing::ElementsAre(256, 'h', 'i'))
          << place.file << place.in_config;
    }
  }
}

TEST(TemplateFilesTest, EachPlaceWinsOverTheOnesBefore) {
  const TempFolder folder;
  EXPECT_EQ(RenderFrom(folder).value(), "no template");
  folder.Write("tokenizer_config.json", R"({"chat_template": null})");
  EXPECT_EQ(RenderFrom(folder).value(), "no template");
  folder.Write("tokenizer_config.json", R"({"eos_token": "!", "chat_template": [
      {"name": "tool_use", "template": "list"}, {"name": "default", "template": "config"}]})");
  EXPECT_EQ(RenderFrom(folder).value(), "config/list");
  folder.Write("chat_template.json", R"({"chat_template": "json"})");
  EXPECT_EQ(RenderFrom(folder).value(), "json/json");
  folder.Write("chat_template.jinja", "file");
  EXPECT_EQ(RenderFrom(folder).value(), "file/file");
  folder.Write("additional_chat_templates/tool_use.jinja", "extra");
  EXPECT_EQ(RenderFrom(folder).value(), "file/extra");
  EXPECT_EQ(RenderFrom(folder, folder.Write("{{ mine", "path")).value(), "path/path");
  EXPECT_EQ(RenderFrom(folder, "{{ eos_token }}{#" + std::string(9000, '-') + "#}").value(), "!/!");
}

TEST(TemplateFilesTest, AMistypedPathIsNotATemplate) {
  EXPECT_THAT(RenderFrom(TempFolder(), "templates/mine.jinja"),
              IsError(absl::StatusCode::kNotFound, "--chat-template: templates/mine.jinja"));
}

TEST(TemplateFilesTest, ABrokenOneNamesItsFileAndLine) {
  const TempFolder folder;
  folder.Write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": ""}]})");
  EXPECT_THAT(RenderFrom(folder), IsError(kInvalid, "tokenizer_config.json: chat_template"));
  EXPECT_THAT(RenderFrom(folder, "{{ 1"),
              IsError(kInvalid, "--chat-template: chat template: line 1"));
  folder.Write("chat_template.jinja", "a\n\n{% include 'b' %}");
  EXPECT_THAT(RenderFrom(folder),
              IsError(kInvalid, "chat_template.jinja: chat template: line 3: the tag 'include'"));
  folder.Write("chat_template.jinja", "a");
  folder.Write("additional_chat_templates/tool_use.jinja", "{% if %}");
  EXPECT_THAT(RenderFrom(folder), IsError(kInvalid, "tool_use.jinja: chat template: line 1"));
}

}  // namespace
}  // namespace baton
