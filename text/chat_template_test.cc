#include "text/chat_template.h"

#include "base/testing.h"

namespace baton {
namespace {

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

absl::StatusOr<std::string> RenderChat(std::string_view source, const Conversation& conversation) {
  ASSIGN_OR_RETURN(const ChatTemplate chat, ChatTemplate::FromSource(source, {{"eos_token", "."}}));
  ASSIGN_OR_RETURN(ChatPrompt prompt, chat.Render(conversation));
  return std::move(prompt.text);
}

absl::StatusOr<std::string> Render(std::string_view source, const std::string& content = "") {
  return RenderChat(source, {.messages = {{"user", content}}});
}

absl::StatusOr<std::string> RenderKwargs(std::string_view source, const std::string& kwargs) {
  return RenderChat(source, {.template_kwargs = kwargs});
}

std::string Times(int count, std::string_view part) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

TEST(ChatTemplateTest, AFaultWhileRenderingNamesItsLineAndCause) {
  EXPECT_THAT(Render("a\n{{ user.name }}"), IsError(kInvalid, "line 2: 'user' is undefined"));
  EXPECT_THAT(Render("{{ 'a' | wordwrap }}"), IsError(kInvalid, "'wordwrap'"));
}

TEST(ChatTemplateTest, RaiseExceptionGivesItsMessage) {
  EXPECT_EQ(Render("{{ raise_exception('No ' + messages[0].role) }}").status(),
            absl::InvalidArgumentError("messages: chat template: No user"));
}

TEST(ChatTemplateTest, AMessageHasOnlyTheFieldsThatWereGiven) {
  const Conversation chat = {
      .messages = {{.role = "assistant", .reasoning = "hm", .tool_calls = {{"1", "f", ""}}},
                   {.role = "tool", .content = "3", .name = "f", .tool_call_id = "1"}}};
  EXPECT_EQ(
      RenderChat("{{ messages | tojson }} {{ tools }}", chat).value(),
      R"([{"role": "assistant", "content": "", "tool_calls": [{"id": "1", "type": "function", )"
      R"("function": {"name": "f", "arguments": {}}}], "reasoning": "hm", )"
      R"("reasoning_content": "hm"}, )"
      R"({"role": "tool", "content": "3", "tool_call_id": "1", "name": "f"}] None)");
}

TEST(ChatTemplateTest, ADevelopersMessageIsTheSystemsUnlessTheTemplateKnowsThatRole) {
  const std::string source = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}";
  const Conversation chat = {.messages = {{"system", "a"}, {"user", "b"}, {"developer", "c"}}};
  EXPECT_EQ(RenderChat(source, chat).value(), "system:a\n\nc;user:b;");
  EXPECT_EQ(RenderChat(source + "{{ 'developer' if false }}", chat).value(),
            "system:a;user:b;developer:c;");
}

TEST(ChatTemplateTest, JsonReadsAsInPython) {
  EXPECT_EQ(RenderKwargs("{{ v | tojson }}",
                         R"({"v": {"b": 1, "a": [1.0, 1e2, "\u00e9", 18446744073709551615,
                                                 -99999999999999999999], "b": null}})")
                .value(),
            R"({"b": null, "a": [1.0, 100.0, "é", 18446744073709551615, -99999999999999999999]})");
}

TEST(ChatTemplateTest, KwargsOverrideTokensButNoFieldOfTheRequest) {
  EXPECT_EQ(RenderKwargs("{{ eos_token }}{{ documents }}", R"({"eos_token":"!","documents":[1]})")
                .value(),
            "![1]");
  EXPECT_THAT(RenderKwargs("", R"({"messages": []})"),
              IsError(kInvalid, "chat_template_kwargs: must not set messages"));
}

TEST(ChatTemplateTest, AnErrorBeginsWithItsField) {
  const std::pair<Conversation, std::string> cases[] = {
      {{.messages = {{"user", ""}, {"user", "\xC3"}}}, "messages[1].content: "},
      {{.messages = {{.role = "user", .name = "\xFF"}}}, "messages[0].name: "},
      {{.messages = {{.role = "assistant", .tool_calls = {{"1", "f", "{"}}}}},
       "messages[0].tool_calls[0].function.arguments: is not valid JSON"},
      {{.tools = {{"f", "", Times(101, "[") + Times(101, "]")}}},
       "tools[0].function.parameters: is nested too deeply"},
      {{.template_kwargs = "[]"}, "chat_template_kwargs: must be an object"},
      {{.template_kwargs = std::string("{}\0x", 4)}, "chat_template_kwargs: is not valid JSON"},
      {{.continue_final_message = true}, "continue_final_message: excludes"},
      {{.messages = {{"user", "a"}},
        .add_generation_prompt = false,
        .continue_final_message = true},
       "continue_final_message: the chat template leaves"},
  };
  for (const auto& [conversation, start] : cases) {
    EXPECT_THAT(RenderChat("a", conversation).status().message(), testing::StartsWith(start));
  }
}

TEST(ChatTemplateTest, EveryDateOfARequestIsTheSameMoment) {
  ASSERT_OK_AND_ASSIGN(
      const ChatTemplate chat,
      ChatTemplate::FromSource("{{ strftime_now('%d %b %Y') }} {{ strftime_now('%T') }}", {}));
  const absl::Time moment =
      absl::FromCivil(absl::CivilSecond(2031, 12, 31, 23, 59, 59), absl::LocalTimeZone());
  EXPECT_EQ(chat.Render({}, moment).value().text, "31 Dec 2031 23:59:59");
}

TEST(ChatTemplateTest, ChatMlMarksEachTurn) {
  EXPECT_EQ(ChatTemplate::ChatMl().Render({.messages = {{"user", "{{ 1 }}"}}}).value().text,
            "<|im_start|>user\n{{ 1 }}<|im_end|>\n<|im_start|>assistant\n");
}

TEST(TemplateLimitsTest, AdmitVeryLongConversations) {
  for (const auto& [count, bytes] : {std::pair(50'000, 100), std::pair(1, 16 << 20)}) {
    const Conversation chat = {std::vector<ChatMessage>(count, {"user", std::string(bytes, 'a')})};
    ASSERT_OK_AND_ASSIGN(const ChatPrompt prompt, ChatTemplate::ChatMl().Render(chat));
    EXPECT_GT(prompt.text.size(), count * bytes);
  }
}

// Copying the total each time would be twenty times the limit on work.
TEST(TemplateLimitsTest, AddingToAStringCostsOnlyWhatIsAdded) {
  EXPECT_EQ(Render("{% set n = namespace(v='') %}{% for i in range(5000) %}"
                   "{% set n.v = n.v ~ messages[0].content + ',' %}{% endfor %}{{ n.v | length }}",
                   std::string(399, 'a'))
                .value(),
            "2000000");
}

TEST(TemplateLimitsTest, RefuseJsonOfOverAMillionValues) {
  EXPECT_THAT(RenderKwargs("", R"({"v": [)" + Times(1 << 20, "0,") + "0]}"),
              IsError(kInvalid, "chat_template_kwargs: a value or the output is larger than"));
}

TEST(TemplateLimitsTest, RefuseDeepNesting) {
  constexpr int kDepth = 50'000;
  for (const char* part : {"(", "[", "-", "not ", "1 + ", "a.", "a | ", "1 if 1 else ", "f("}) {
    EXPECT_THAT(Render("{{ " + Times(kDepth, part) + "a }}"), IsError(kInvalid, "too deeply"));
  }
  EXPECT_THAT(Render(Times(kDepth, "{% if 1 %}")), IsError(kInvalid, "too deeply"));
  EXPECT_THAT(Render("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"),
              IsError(kInvalid, "too deeply"));
}

// Runs `n.v = <step>` 100,000 times.
absl::StatusOr<std::string> Iterate(std::string_view first, std::string_view step) {
  return Render(absl::StrCat("{% set n = namespace(v=", first, ") %}{% for i in range(100000) %}",
                             "{% set n.v = ", step, " %}{% endfor %}"));
}

TEST(TemplateLimitsTest, StopValuesThatKeepGrowing) {
  EXPECT_THAT(Iterate("1", "[n.v]"), IsError(kInvalid, "too deeply"));
  EXPECT_THAT(Iterate("1", "[n.v, n.v]"), IsError(kInvalid, "larger than"));
  EXPECT_THAT(Iterate("'a'", "n.v + n.v"), IsError(kInvalid, "larger than"));
  EXPECT_THAT(Iterate("2", "n.v * n.v"), IsError(kInvalid, "too large"));
}

TEST(TemplateLimitsTest, RefuseHugeResultsBeforeMakingThem) {
  for (const char* expression :
       {"'a' * 10 ** 15", "[1] * 10 ** 15", "range(10 ** 15)", "big.replace('a', big)",
        "big | join(big)", "('a\n' * 100000) | indent(big)", "range(100000) | tojson(indent=big)",
        "(big * 9).split('a')", "(big * 9) | list"}) {
    EXPECT_THAT(Render(absl::StrCat("{% set big = 'a' * 500000 %}{{ ", expression, " }}")),
                IsError(kInvalid, "larger than"))
        << expression;
  }
  EXPECT_THAT(Render("{% for i in range(999) %}{{ messages[0].content }}{% endfor %}",
                     std::string(1 << 20, 'a')),
              IsError(kInvalid, "larger than"));
}

TEST(TemplateLimitsTest, StopEndlessWork) {
  EXPECT_THAT(Iterate("'a' * 1000000", "n.v.strip()"), IsError(kInvalid, "too much work"));
  EXPECT_THAT(Render("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}"),
              IsError(kInvalid, "too much work"));
}

TEST(TemplateLimitsTest, ATemplateCutOffAnywhereFailsCleanly) {
  const std::string source =
      R"({% for k, v in {'a\x41\n': [1.5e3, (2,)]}.items() if v[-1:] is not none -%} {# c #})"
      R"({% set t %}{{ k | replace(old="a", new='é') if v.0 else f(1) }}{% endset %}{% endfor %})";
  EXPECT_OK(Render(source));
  for (size_t size = 2; size < source.size(); ++size) {
    EXPECT_THAT(Render(source.substr(0, size)), IsError(kInvalid, "chat template")) << size;
  }
}

}  // namespace
}  // namespace baton
