#include "router/openai/request_json.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "router/field_error.h"
#include "router/openai/fields.h"
#include "router/testing.h"

namespace baton {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using enum Endpoint;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// Parses a small valid body with `fields` added, which win over its own.
absl::StatusOr<OpenAiRequest> Parse(Endpoint endpoint, const std::string& fields) {
  const std::string base = R"({"prompt": "p", "messages": [{"role": "user", "content": "c"}])";
  return ParseOpenAiRequest(endpoint, base + (fields.empty() ? "" : ",") + fields + "}");
}

TEST(RequestJsonTest, MapsEveryField) {
  ASSERT_OK_AND_ASSIGN(const OpenAiRequest parsed, Parse(kCompletions, R"(
      "model": "m", "request_id": "r", "return_metrics": true, "max_tokens": 3.0, "temperature": 0,
      "top_p": 0.5, "top_k": -1, "min_p": 0.25, "presence_penalty": 1, "frequency_penalty": -1,
      "repetition_penalty": 2, "seed": -9007199254740993, "logprobs": 0, "stop": ["a", "b"],
      "ignore_eos": true, "stream": true, "stream_options": {"include_usage": true},
      "return_token_ids": true, "logit_bias": {"7": -1.5}, "user": "ignored", "n": 2,
      "best_of": 2, "echo": true, "min_tokens": 1, "stop_token_ids": [4], "cache_salt": "\u00e9\"",
      "include_stop_str_in_output": true, "skip_special_tokens": false, "priority": -1,
      "add_special_tokens": false, "return_tokens_as_token_ids": true)"));
  EXPECT_THAT(parsed.request, IsProto(R"(model: 'm' prompt: 'p' request_id: 'r' return_metrics: true
      echo: true cache_salt: 'é"' add_special_tokens: false priority: -1
      sampling { max_tokens: 3 temperature: 0 top_p: 0.5 top_k: -1 min_p: 0.25 presence_penalty: 1
                 frequency_penalty: -1 repetition_penalty: 2 seed: -9007199254740993 logprobs: 0
                 stop: ['a', 'b'] ignore_eos: true logit_bias { key: 7 value: -1.5 } n: 2
                 min_tokens: 1 stop_token_ids: 4 include_stop_str_in_output: true
                 skip_special_tokens: false })"));
  const ReplyShape& shape = parsed.shape;
  EXPECT_TRUE(shape.stream && shape.include_usage && shape.token_ids && shape.logprobs &&
              shape.tokens_as_ids);
}

TEST(RequestJsonTest, NullMeansAbsent) {
  for (const std::string_view name : absl::StrSplit(
           "model max_tokens max_completion_tokens temperature top_p top_k min_p presence_penalty "
           "frequency_penalty repetition_penalty seed logprobs top_logprobs logit_bias stop "
           "ignore_eos stream stream_options n best_of echo suffix min_tokens stop_token_ids "
           "include_stop_str_in_output skip_special_tokens add_special_tokens return_token_ids "
           "return_metrics request_id priority cache_salt tools tool_choice parallel_tool_calls "
           "response_format structured_outputs guided_json guided_regex guided_choice "
           "guided_grammar chat_template_kwargs add_generation_prompt continue_final_message user",
           ' ')) {
    const std::string field(name);
    ASSERT_OK_AND_ASSIGN(const auto completion, Parse(kCompletions, '"' + field + "\": null"));
    EXPECT_THAT(completion.request, IsProto("prompt: 'p' sampling {}"));
    ASSERT_OK_AND_ASSIGN(const auto chat, Parse(kChat, '"' + field + "\": null"));
    EXPECT_THAT(chat.request,
                IsProto("chat { messages { role: 'user' content: 'c' } } sampling {}"));
  }
}

TEST(RequestJsonTest, ReadsEachFormOfPrompt) {
  EXPECT_THAT(Parse(kCompletions, R"("prompt": [1, 2])")->request.token_ids().ids(),
              ElementsAre(1, 2));
  EXPECT_THAT(Parse(kCompletions, R"("prompt": ["a]", [3, 4.0]])")->request.batch(),
              IsProto("prompts { text: 'a]' } prompts { token_ids { ids: [3, 4] } }"));
}

TEST(RequestJsonTest, ReadsToolsAndTheirHistoryAndKeepsSchemasAsWritten) {
  ASSERT_OK_AND_ASSIGN(const OpenAiRequest parsed, Parse(kChat, R"(
      "messages": [
          {"role": "assistant", "content": null, "reasoning_content": "r", "refusal": null,
           "tool_calls": [
              {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}},
              {"function": {"name": "f", "arguments": {"z": 1}}}]},
          {"role": "tool", "tool_call_id": "1", "name": "f", "content": "ok"}],
      "tools": [{"type": "function", "function": {"name": "f", "description": "", "strict": true,
                                                  "parameters": {"z": 1.50, "a": "}"}}}],
      "tool_choice": {"type": "function", "function": {"name": "f"}}, "parallel_tool_calls": false,
      "chat_template_kwargs": {"b": false}, "add_generation_prompt": false,
      "continue_final_message": true)"));
  EXPECT_THAT(parsed.request.chat(), IsProto(R"(
      messages { role: 'assistant' reasoning: 'r' tool_calls { id: '1' name: 'f' arguments: '{}' }
                 tool_calls { name: 'f' arguments: '{"z": 1}' } }
      messages { role: 'tool' tool_call_id: '1' name: 'f' content: 'ok' }
      tools { name: 'f' description: '' strict: true parameters: '{"z": 1.50, "a": "}"}' }
      tool_name: 'f' parallel_tool_calls: false chat_template_kwargs: '{"b": false}'
      add_generation_prompt: false continue_final_message: true)"));
  for (const auto& [name, mode] :
       {std::pair("auto", v1::TOOL_MODE_AUTO), std::pair("none", v1::TOOL_MODE_NONE),
        std::pair("required", v1::TOOL_MODE_REQUIRED)}) {
    EXPECT_EQ(
        Parse(kChat, absl::StrCat(R"("tool_choice": ")", name, "\""))->request.chat().tool_mode(),
        mode);
  }
}

TEST(RequestJsonTest, ReadsEachWayToAskForAFormAndRemembersItsName) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {R"("response_format": {"type": "json_object"})", "json_object: true", "response_format"},
      {R"("response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {}}})",
       "json_schema: '{}'", "response_format"},
      {R"("structured_outputs": {"json": {}})", "json_schema: '{}'", "structured_outputs.json"},
      {R"("structured_outputs": {"json_object": true})", "json_object: true",
       "structured_outputs.json_object"},
      {R"("structured_outputs": {"regex": ""})", "regex: ''", "structured_outputs.regex"},
      {R"("guided_json": "{ }")", "json_schema: '{ }'", "guided_json"},
      {R"("guided_choice": ["a", "b"])", "choice { values: ['a', 'b'] }", "guided_choice"},
  };
  for (const auto& [fields, form, name] : cases) {
    for (const Endpoint endpoint : {kChat, kCompletions}) {
      ASSERT_OK_AND_ASSIGN(const OpenAiRequest parsed, Parse(endpoint, fields));
      EXPECT_THAT(parsed.request.structured_output(), IsProto(form));
      EXPECT_THAT(parsed.names, ElementsAre(Pair("structured_output", name)));
    }
  }
}

TEST(RequestJsonTest, AByteOrderMarkAndLineEndsChangeNothing) {
  const std::string clean = "{\n\"prompt\" :\n[ 1\n,\t2\n]\n,\n\"tools\": [\n],\"n\":2\n}\n";
  const std::string windows = "\xEF\xBB\xBF" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}});
  for (const std::string& body : {clean, windows}) {
    ASSERT_OK_AND_ASSIGN(const OpenAiRequest parsed, ParseOpenAiRequest(kCompletions, body));
    EXPECT_THAT(parsed.request, IsProto("token_ids { ids: [1, 2] } sampling { n: 2 }"));
  }
}

TEST(RequestJsonTest, LimitsListsButThoseOfTokenIds) {
  const auto list = [](const char* item) {
    return "[" + absl::StrJoin(std::vector<std::string>(kMaxJsonItems + 1, item), ",") + "]";
  };
  EXPECT_OK(Parse(kCompletions, R"("prompt": )" + list("1")));
  EXPECT_THAT(Parse(kCompletions, R"("prompt": )" + list("[]")),
              IsError(kInvalid, "prompt: must have at most"));
  EXPECT_THAT(Parse(kChat, R"("messages": )" + list("{}")),
              IsError(kInvalid, "messages: must have at most"));
}

TEST(RequestJsonTest, ReadsChatPartsLogprobsAndTheNewerLimit) {
  ASSERT_OK_AND_ASSIGN(const OpenAiRequest parsed, Parse(kChat, R"(
      "max_completion_tokens": 5, "max_tokens": 9, "logprobs": true, "top_logprobs": 2, "stop": "s",
      "messages": [{"role": "system", "content": [{"type": "text", "text": "a"}]},
                   {"role": "user", "content": [{"type": "text", "text": "b"},
                                                {"type": "text", "text": "c"}]}])"));
  EXPECT_THAT(parsed.request, IsProto(R"(sampling { max_tokens: 5 logprobs: 2 stop: 's' }
      chat { messages { role: 'system' content: 'a' }
             messages { role: 'user' content: 'b\nc' } })"));
}

TEST(RequestJsonTest, NamesTheFieldThatIsWrongOrUnsupported) {
  const std::tuple<Endpoint, const char*, const char*> cases[] = {
      {kCompletions, R"("temperature": "hot")", "temperature"},
      {kCompletions, R"("max_tokens": 1.5)", "max_tokens"},
      {kCompletions, R"("max_tokens": 4294967297)", "max_tokens"},
      {kCompletions, R"("seed": 9223372036854775808)", "seed"},
      {kCompletions, R"("seed": 1e300)", "seed"},
      {kCompletions, R"("stream": 1)", "stream"},
      {kCompletions, R"("stream_options": [])", "stream_options"},
      {kCompletions, R"("stop": [1])", "stop"},
      {kCompletions, R"("stop": {})", "stop"},
      {kCompletions, R"("prompt": null)", "prompt"},
      {kCompletions, R"("prompt": 5)", "prompt"},
      {kCompletions, R"("prompt": [1, "a"])", "prompt"},
      {kCompletions, R"("prompt": ["a", 1])", "prompt"},
      {kCompletions, R"("best_of": 2)", "best_of"},
      {kCompletions, R"("suffix": " ")", "suffix"},
      {kCompletions, R"("tools": [{}])", "tools"},
      {kCompletions, R"("top_logprobs": 1)", "top_logprobs"},
      {kCompletions, R"("stop_token_ids": 1)", "stop_token_ids"},
      {kCompletions, R"("logit_bias": {"a": 5})", "logit_bias"},
      {kCompletions, R"("logit_bias": {"1": "5"})", "logit_bias"},
      {kCompletions, R"("logit_bias": [5])", "logit_bias"},
      {kCompletions, R"("add_generation_prompt": false)", "add_generation_prompt"},
      {kChat, R"("structured_outputs": {"json_schema": {}})", "structured_outputs"},
      {kChat, R"("structured_outputs": {"json_object": false})", "structured_outputs"},
      {kChat, R"("echo": true)", "echo"},
      {kChat, R"("tools": [{}])", "tools[0].function"},
      {kChat, R"("tools": [{"type": "web_search"}])", "tools[0].type"},
      {kChat, R"("tools": [{"function": {"parameters": 1}}])", "tools[0].function.parameters"},
      {kChat, R"("tool_choice": "any")", "tool_choice"},
      {kChat, R"("functions": [{}])", "functions"},
      {kChat, R"("chat_template_kwargs": [])", "chat_template_kwargs"},
      {kChat, R"("response_format": {"type": "structural_tag"})", "response_format.type"},
      {kChat, R"("response_format": {"type": "json_schema", "json_schema": {}})",
       "response_format.json_schema.schema"},
      {kChat, R"("response_format": {"type": "json_object"}, "guided_regex": "a")", "guided_regex"},
      {kChat, R"("guided_grammar": "root ::= x")", "guided_grammar"},
      {kChat, R"("structured_outputs": {"grammar": "x"})", "structured_outputs.grammar"},
      {kChat, R"("top_logprobs": 2)", "top_logprobs"},
      {kChat, R"("logprobs": true, "top_logprobs": 21)", "top_logprobs"},
      {kChat, R"("messages": "hi")", "messages"},
      {kChat, R"("messages": ["hi"])", "messages[0]"},
      {kChat, R"("messages": [{"content": 1}])", "messages[0].content"},
      {kChat, R"("messages": [{"role": "user", "text": "hi"}])", "messages[0].content"},
      {kChat, R"("messages": [{"role": "assistant"}, {"role": "user"}])", "messages[1].content"},
      {kChat, R"("messages": [{"content": "", "tool_calls": [{}]}])",
       "messages[0].tool_calls[0].function"},
      {kChat, R"("messages": [{"content": [{"type": "image_url"}]}])",
       "messages[0].content[0].type"},
  };
  for (const auto& [endpoint, fields, name] : cases) {
    const absl::Status status = Parse(endpoint, fields).status();
    EXPECT_EQ(status.code(), kInvalid) << fields;
    EXPECT_EQ(FieldOf(status), name) << fields;
  }
}

TEST(RequestJsonTest, AcceptsUnsupportedFieldsThatAskForNothing) {
  EXPECT_OK(Parse(kChat, R"("n": 1, "echo": false, "logit_bias": {}, "tools": [], "min_tokens": 0,
      "tool_choice": "auto", "response_format": {"type": "text"}, "length_penalty": 1.0,
      "modalities": [ "text" ])"));
}

TEST(RequestJsonTest, RefusesBodiesThatAreNotPlainJson) {
  const std::string deep = "{\"n\":" + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  for (const std::string& body :
       std::vector<std::string>{"", "{", "[]", "{\"a\":\"\xFF\"}", deep}) {
    EXPECT_THAT(ParseOpenAiRequest(kChat, body), IsError(kInvalid, "the body"));
  }
}

}  // namespace
}  // namespace baton
