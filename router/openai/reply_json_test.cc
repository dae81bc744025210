#include "router/openai/reply_json.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "router/field_error.h"
#include "router/openai/error_json.h"
#include "router/testing.h"
#include "text/json_text.h"

namespace baton {
namespace {

using Json = nlohmann::json;
using ::testing::Contains;
using ::testing::Key;
using enum Endpoint;

const std::vector<TokenId> kPrompt = {8, 9};

ReplyEncoder Encoder(ReplyShape shape, int prompts = 1, int n = 1) {
  return {shape, "m", 7, std::vector<std::span<const TokenId>>(prompts, kPrompt), n};
}

v1::GenerateResponse Response(const std::string& text) { return Proto<v1::GenerateResponse>(text); }

v1::GenerateResponse LastResponse() {
  return Proto<v1::GenerateResponse>(R"(
      request_id: 'r' text: 'é' token_ids: [1, 2] finish_reason: FINISH_REASON_LENGTH
      logprobs { chosen { logprob: -1 token: 'é' } top { logprob: -0.5 token: 'a' } }
      logprobs { chosen { logprob: -inf token: '\360' } }
      usage { prompt_tokens: 2 completion_tokens: 2 cached_tokens: 1 })");
}

Json Whole(ReplyShape shape, const v1::GenerateResponse& response = LastResponse()) {
  ReplyEncoder encoder = Encoder(shape);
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
  ReplyEncoder encoder = Encoder({.logprobs = true});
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
  ReplyEncoder encoder = Encoder({.endpoint = kChat, .stream = true, .include_usage = true});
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
  const auto plain = Chunks(Encoder({.stream = true}).Events(LastResponse()));
  ASSERT_EQ(plain.size(), 2);
  EXPECT_FALSE(plain[0].contains("usage"));
  ReplyEncoder counting =
      Encoder({.stream = true, .include_usage = true, .continuous_usage = true});
  const auto token = Proto<v1::GenerateResponse>("token_ids: 1");
  EXPECT_EQ(Chunks(counting.Events(token))[0]["usage"]["total_tokens"], 3);
  EXPECT_EQ(Chunks(counting.Events(token))[0]["usage"]["total_tokens"], 4);
}

TEST(ReplyJsonTest, AnEchoComesFirstAndItsFirstTokenHasNoLogprob) {
  ReplyEncoder encoder = Encoder({.logprobs = true});
  encoder.Collect(
      Response(R"(echo { text: 'ab' logprobs { chosen { token: 'a' logprob: nan } } })"));
  encoder.Collect(Response(R"(
      echo { logprobs { chosen { token: 'b' logprob: -2 } top { token: 'b' logprob: -2 } } }
      text: 'c' logprobs { chosen { token: 'c' logprob: -3 } } finish_reason: FINISH_REASON_STOP)"));
  const std::string body = encoder.Whole();
  EXPECT_THAT(body, testing::HasSubstr(R"("top_logprobs":[null,{"b":-2.0},{"c":-3.0}])"));
  const Json choice = Json::parse(body)["choices"][0];
  EXPECT_EQ(choice["text"], "abc");
  EXPECT_EQ(choice["logprobs"]["token_logprobs"], Json::parse("[null, -2, -3]"));
  EXPECT_EQ(choice["logprobs"]["text_offset"], Json({0, 1, 2}));
}

TEST(ReplyJsonTest, CountsTextAsItWillBeWritten) {
  ReplyEncoder encoder = Encoder({});
  encoder.Collect(Response(R"(echo { text: '\1' } text: '"')"));
  EXPECT_EQ(encoder.collected_bytes(), 8);
}

TEST(ReplyJsonTest, TokensMayBeSpelledAsIds) {
  const Json body = Whole({.logprobs = true, .tokens_as_ids = true},
                          Response("logprobs { chosen { token_id: 5 token: 'a' } }"));
  EXPECT_EQ(body["choices"][0]["logprobs"]["tokens"][0], "token_id:5");
}

TEST(ReplyJsonTest, InterleavedChoicesAreKeptApartEachWithItsRecord) {
  const std::vector<v1::GenerateResponse> responses = {
      Response("index: 1 text: 'x' token_ids: 1"),
      Response("text: 'a' token_ids: 2 finish_reason: FINISH_REASON_STOP metrics { seed: 3 }"),
      Response("index: 1 text: 'y' token_ids: 3 finish_reason: FINISH_REASON_LENGTH "
               "metrics { seed: 4 } usage { prompt_tokens: 2 completion_tokens: 3 }")};
  ReplyEncoder whole = Encoder({.endpoint = kChat}, 1, 2);
  ReplyEncoder stream = Encoder({.endpoint = kChat, .stream = true}, 1, 2);
  std::string events;
  for (const v1::GenerateResponse& response : responses) {
    whole.Collect(response);
    events += stream.Events(response);
  }
  const Json body = Json::parse(whole.Whole());
  EXPECT_EQ(body["choices"][0]["message"]["content"], "a");
  EXPECT_EQ(body["choices"][1]["message"]["content"], "xy");
  EXPECT_EQ(body["choices"][1]["finish_reason"], "length");
  EXPECT_EQ(body["choices"][1]["metrics"]["seed"], 4);
  EXPECT_EQ(body["usage"]["total_tokens"], 5);
  const std::vector<Json> chunks = Chunks(events);
  ASSERT_EQ(chunks.size(), 6);
  for (const int index : {0, 1}) {
    EXPECT_EQ(chunks[index]["choices"][0]["index"], index);
    EXPECT_EQ(chunks[index]["choices"][0]["delta"],
              Json::parse(R"({"role": "assistant", "content": ""})"));
  }
  EXPECT_EQ(chunks[2]["choices"][0]["index"], 1);
  EXPECT_EQ(chunks[2]["choices"][0]["delta"], Json::parse(R"({"content": "x"})"));
}

TEST(ReplyJsonTest, WritesThinkingUnderBothNamesAndCallsWholeOrInParts) {
  const std::vector<v1::GenerateResponse> responses = {
      Response("reasoning: 'hm'"),
      Response("tool_calls { call { id: 'c0' name: 'f' arguments: '{' } }"),
      Response("tool_calls { call { arguments: '}' } } finish_reason: FINISH_REASON_TOOL_CALLS "
               "tool_calls { index: 1 call { id: 'c1' name: 'g' arguments: '{}' } } usage {}")};
  ReplyEncoder whole = Encoder({.endpoint = kChat});
  ReplyEncoder stream = Encoder({.endpoint = kChat, .stream = true});
  std::string events;
  for (const v1::GenerateResponse& response : responses) {
    whole.Collect(response);
    events += stream.Events(response);
  }
  EXPECT_EQ(Json::parse(whole.Whole())["choices"][0], Json::parse(R"({
      "index": 0, "logprobs": null, "finish_reason": "tool_calls", "message": {
          "role": "assistant", "content": null, "reasoning": "hm", "reasoning_content": "hm",
          "tool_calls": [
              {"id": "c0", "type": "function", "function": {"name": "f", "arguments": "{}"}},
              {"id": "c1", "type": "function", "function": {"name": "g", "arguments": "{}"}}]}})"));
  EXPECT_EQ(Chunks(events).at(2)["choices"][0]["delta"]["tool_calls"], Json::parse(R"([
      {"index": 0, "function": {"arguments": "}"}},
      {"index": 1, "id": "c1", "type": "function", "function": {"name": "g", "arguments": "{}"}}])"));
}

TEST(ReplyJsonTest, StringsAreWrittenAsALibraryWritesThem) {
  std::string text = "é😀\xF0\x9F";
  for (int byte = 0; byte < 256; ++byte) text += static_cast<char>(byte);
  EXPECT_EQ(JsonString(text), Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

TEST(ReplyJsonTest, ErrorsAreValidJsonWhateverTheyQuote) {
  const HttpResponse invalid = ErrorResponse(FieldError("stop", "\xFF\""));
  EXPECT_EQ(invalid.status, 400);
  EXPECT_EQ(Json::parse(invalid.body), Json::parse(R"({"error": {"message": "stop: \ufffd\"",
      "type": "invalid_request_error", "param": "stop", "code": null}})"));
  const absl::Status too_long = RenameField(ContextError("a", "b"), "c");
  EXPECT_EQ(Json::parse(ErrorResponse(too_long).body), Json::parse(R"({"error": {"message": "c: b",
      "type": "invalid_request_error", "param": "c", "code": "context_length_exceeded"}})"));
  const HttpResponse busy = ErrorResponse(absl::ResourceExhaustedError("full"));
  EXPECT_EQ(busy.status, 429);
  EXPECT_THAT(busy.headers, Contains(Key("Retry-After")));
}

}  // namespace
}  // namespace baton
