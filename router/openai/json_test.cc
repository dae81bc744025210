#include <bit>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "router/field_error.h"
#include "router/openai/reply_json.h"
#include "router/openai/request_json.h"
#include "router/testing.h"

namespace baton {
namespace {

using Json = nlohmann::json;
using ::testing::Contains;
using ::testing::Key;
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
      "return_token_ids": true, "logit_bias": {"7": -1.5}, "user": "ignored")"));
  EXPECT_THAT(parsed.request, IsProto(R"(model: 'm' prompt: 'p' request_id: 'r' return_metrics: true
      sampling { max_tokens: 3 temperature: 0 top_p: 0.5 top_k: -1 min_p: 0.25 presence_penalty: 1
                 frequency_penalty: -1 repetition_penalty: 2 seed: -9007199254740993 logprobs: 0
                 stop: ['a', 'b'] ignore_eos: true logit_bias { key: 7 value: -1.5 } })"));
  const ReplyFormat& format = parsed.format;
  EXPECT_TRUE(format.stream && format.include_usage && format.token_ids && format.logprobs);
}

TEST(RequestJsonTest, NullMeansAbsent) {
  for (const std::string field :
       {"model", "max_tokens", "max_completion_tokens", "temperature", "top_p", "top_k", "min_p",
        "presence_penalty", "frequency_penalty", "repetition_penalty", "seed", "logprobs",
        "top_logprobs", "stop", "ignore_eos", "stream", "stream_options", "n", "tools"}) {
    ASSERT_OK_AND_ASSIGN(const auto completion, Parse(kCompletions, '"' + field + "\": null"));
    EXPECT_THAT(completion.request, IsProto("prompt: 'p' sampling {}"));
    ASSERT_OK_AND_ASSIGN(const auto chat, Parse(kChat, '"' + field + "\": null"));
    EXPECT_THAT(chat.request.sampling(), IsProto(""));
  }
}

TEST(RequestJsonTest, ReadsEachFormOfPrompt) {
  EXPECT_THAT(Parse(kCompletions, R"("prompt": [1, 2])")->request.token_ids().ids(),
              testing::ElementsAre(1, 2));
  EXPECT_THAT(Parse(kCompletions, R"("prompt": [[3]])")->request.token_ids(), IsProto("ids: 3"));
  EXPECT_EQ(Parse(kCompletions, R"("prompt": ["one"])")->request.prompt(), "one");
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
      {kCompletions, R"("prompt": ["a", "b"])", "prompt"},
      {kCompletions, R"("n": 2)", "n"},
      {kCompletions, R"("echo": true)", "echo"},
      {kCompletions, R"("logit_bias": {"a": 5})", "logit_bias"},
      {kCompletions, R"("logit_bias": {"1": "5"})", "logit_bias"},
      {kCompletions, R"("logit_bias": [5])", "logit_bias"},
      {kCompletions, R"("min_tokens": 1)", "min_tokens"},
      {kCompletions, R"("add_special_tokens": false)", "add_special_tokens"},
      {kChat, R"("tools": [{}])", "tools"},
      {kChat, R"("response_format": {"type": "json_object"})", "response_format"},
      {kChat, R"("max_completion_tokens": 0)", "max_completion_tokens"},
      {kChat, R"("top_logprobs": 2)", "top_logprobs"},
      {kChat, R"("logprobs": true, "top_logprobs": 21)", "top_logprobs"},
      {kChat, R"("messages": "hi")", "messages"},
      {kChat, R"("messages": ["hi"])", "messages[0]"},
      {kChat, R"("messages": [{"content": 1}])", "messages[0].content"},
      {kChat, R"("messages": [{"role": "user", "text": "hi"}])", "messages[0].content"},
      {kChat, R"("messages": [{"role": "assistant"}, {"role": "user"}])", "messages[1].content"},
      {kChat, R"("messages": [{"tool_calls": [{}]}])", "messages[0].tool_calls"},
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
      "add_special_tokens": false)"));
}

TEST(RequestJsonTest, RefusesBodiesThatAreNotPlainJson) {
  const std::string deep = "{\"n\":" + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  for (const std::string& body :
       std::vector<std::string>{"", "{", "[]", "{\"a\":\"\xFF\"}", deep}) {
    EXPECT_THAT(ParseOpenAiRequest(kChat, body), IsError(kInvalid, "the body"));
  }
}

const std::vector<TokenId> kPrompt = {8, 9};

v1::GenerateResponse LastResponse() {
  return Proto<v1::GenerateResponse>(R"(
      request_id: 'r' text: 'é' token_ids: [1, 2] finish_reason: FINISH_REASON_LENGTH
      logprobs { chosen { logprob: -1 token: 'é' } top { logprob: -0.5 token: 'a' } }
      logprobs { chosen { logprob: -inf token: '\360' } }
      usage { prompt_tokens: 2 completion_tokens: 2 cached_tokens: 1 })");
}

Json Whole(ReplyFormat format, const v1::GenerateResponse& response = LastResponse()) {
  ReplyEncoder encoder(format, "m", 7, kPrompt);
  encoder.Collect(response);
  return Json::parse(encoder.Whole());
}

// [DONE] reads as null.
std::vector<Json> Chunks(std::string_view events) {
  std::vector<Json> chunks;
  for (const std::string_view event : absl::StrSplit(events, "\n\n", absl::SkipEmpty())) {
    EXPECT_TRUE(event.starts_with("data: "));
    chunks.push_back(event == "data: [DONE]" ? Json() : Json::parse(event.substr(6)));
  }
  return chunks;
}

TEST(ReplyJsonTest, WritesACompletion) {
  EXPECT_EQ(Whole({.token_ids = true, .logprobs = true}), Json::parse(R"({
      "id": "cmpl-r", "object": "text_completion", "created": 7, "model": "m",
      "choices": [{"index": 0, "text": "é", "finish_reason": "length",
                   "token_ids": [1, 2], "prompt_token_ids": [8, 9],
                   "logprobs": {"tokens": ["é", "bytes:\\xf0"], "token_logprobs": [-1, -9999],
                                "top_logprobs": [{"a": -0.5, "é": -1}, {"bytes:\\xf0": -9999}],
                                "text_offset": [0, 1]}}],
      "usage": {"prompt_tokens": 2, "completion_tokens": 2, "total_tokens": 4,
                "prompt_tokens_details": {"cached_tokens": 1}}})"));
}

TEST(ReplyJsonTest, WritesAChatCompletion) {
  const Json body = Whole({.endpoint = kChat, .token_ids = true, .logprobs = true});
  EXPECT_EQ(body["object"], "chat.completion");
  EXPECT_EQ(body["prompt_token_ids"], Json(kPrompt));
  EXPECT_EQ(body["choices"], Json::parse(R"([{
      "index": 0, "message": {"role": "assistant", "content": "é"}, "finish_reason": "length",
      "token_ids": [1, 2], "logprobs": {"content": [
          {"token": "é", "logprob": -1, "bytes": [195, 169],
           "top_logprobs": [{"token": "a", "logprob": -0.5, "bytes": [97]}]},
          {"token": "bytes:\\xf0", "logprob": -9999, "bytes": [240], "top_logprobs": []}]}}])"));
}

TEST(ReplyJsonTest, JoinsResponsesWhateverTheirTextSpells) {
  ReplyEncoder encoder({.logprobs = true}, "m", 7, kPrompt);
  encoder.Collect(Proto<v1::GenerateResponse>(
      R"(text: '"tokens":[]' logprobs { chosen { token: '"top_logprobs":[]' } })"));
  encoder.Collect({});
  encoder.Collect(LastResponse());
  const Json choice = Json::parse(encoder.Whole())["choices"][0];
  EXPECT_EQ(choice["text"], R"("tokens":[]é)");
  EXPECT_EQ(choice["logprobs"]["tokens"], Json({R"("top_logprobs":[])", "é", "bytes:\\xf0"}));
  EXPECT_EQ(choice["logprobs"]["text_offset"], Json({0, 17, 18}));
  EXPECT_EQ(choice["logprobs"]["top_logprobs"].size(), 3);
}

TEST(ReplyJsonTest, LogprobsKeepTheirBits) {
  v1::GenerateResponse response = LastResponse();
  for (uint32_t bits = 0x8000'0000; bits < 0xFF00'0000; bits += 0x0012'3457) {
    response.mutable_logprobs(0)->mutable_chosen()->set_logprob(std::bit_cast<float>(bits));
    const float read =
        Whole({.logprobs = true}, response)["choices"][0]["logprobs"]["token_logprobs"][0];
    ASSERT_EQ(std::bit_cast<uint32_t>(read), bits);
  }
}

TEST(ReplyJsonTest, MetricsHaveZerosAndNumbersButNoAbsentParts) {
  v1::GenerateResponse response = LastResponse();
  *response.mutable_metrics() =
      Proto<v1::RequestMetrics>("transfer { bytes: 5000000000 } seed: -1 migrations: 2");
  EXPECT_EQ(Whole({}, response)["metrics"], Json::parse(R"({
      "transfer": {"transport": "", "bytes": 5000000000, "seconds": 0}, "seed": -1,
      "migrations": 2, "unlike_numerics": false})"));
  response.mutable_metrics()->mutable_router();
  response.mutable_metrics()->mutable_prefill();
  response.mutable_metrics()->mutable_decode();
  const Json decode = Whole({}, response)["metrics"]["decode"];
  EXPECT_EQ(decode.at("preemptions"), 0);
  EXPECT_FALSE(decode.contains("start_time"));
}

TEST(ReplyJsonTest, StreamHasTheRoleFirstAndUsageAndMetricsLast) {
  ReplyEncoder encoder({.endpoint = kChat, .stream = true, .include_usage = true}, "m", 7, kPrompt);
  v1::GenerateResponse last = LastResponse();
  last.mutable_metrics();
  std::string events = encoder.Events(Proto<v1::GenerateResponse>("request_id: 'r' text: 'a'"));
  events += encoder.Events(last);
  const std::vector<Json> chunks = Chunks(events);
  ASSERT_EQ(chunks.size(), 4);
  EXPECT_EQ(chunks[0], Json::parse(R"({
      "id": "chatcmpl-r", "object": "chat.completion.chunk", "created": 7, "model": "m",
      "choices": [{"index": 0, "delta": {"role": "assistant", "content": "a"}, "logprobs": null,
                   "finish_reason": null}], "usage": null})"));
  EXPECT_EQ(chunks[1]["choices"][0]["delta"], Json::parse(R"({"content": "é"})"));
  EXPECT_FALSE(chunks[1].contains("metrics"));
  EXPECT_EQ(chunks[2]["choices"], Json::array());
  EXPECT_EQ(chunks[2]["usage"]["total_tokens"], 4);
  EXPECT_TRUE(chunks[2].contains("metrics"));
  EXPECT_TRUE(chunks[3].is_null());
}

TEST(ReplyJsonTest, StreamHasUsageOnlyAsAsked) {
  const auto plain = Chunks(ReplyEncoder({.stream = true}, "m", 7, kPrompt).Events(LastResponse()));
  ASSERT_EQ(plain.size(), 2);
  EXPECT_FALSE(plain[0].contains("usage"));
  ReplyEncoder counting({.stream = true, .include_usage = true, .continuous_usage = true}, "m", 7,
                        kPrompt);
  const auto token = Proto<v1::GenerateResponse>("token_ids: 1");
  EXPECT_EQ(Chunks(counting.Events(token))[0]["usage"]["total_tokens"], 3);
  EXPECT_EQ(Chunks(counting.Events(token))[0]["usage"]["total_tokens"], 4);
}

TEST(ReplyJsonTest, ErrorsAreValidJsonWhateverTheyQuote) {
  const HttpResponse invalid = ErrorResponse(FieldError("stop", "\xFF\""));
  EXPECT_EQ(invalid.status, 400);
  EXPECT_EQ(Json::parse(invalid.body), Json::parse(R"({"error": {"message": "stop: \ufffd\"",
      "type": "invalid_request_error", "param": "stop", "code": null}})"));
  const HttpResponse busy = ErrorResponse(absl::ResourceExhaustedError("full"));
  EXPECT_EQ(busy.status, 429);
  EXPECT_THAT(busy.headers, Contains(Key("Retry-After")));
}

}  // namespace
}  // namespace baton
