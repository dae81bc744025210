// The features of both APIs, from a client's socket to a scripted node and back.
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "router/server_testing.h"

namespace baton {
namespace {

using Json = nlohmann::json;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

class ApiTest : public RouterServerTest {
 protected:
  // The body must be JSON, whatever the status.
  Json Post(const std::string& path, const std::string& body) {
    return Json::parse(HttpPost(url_ + path, body).value().body);
  }
  Json Chat(const std::string& fields) { return Post("/v1/chat/completions", ChatBody(fields)); }
  static std::string ChatBody(const std::string& fields) {
    return R"({"messages": [{"role": "user", "content": "hi"}], )" + fields + "}";
  }
  std::vector<TokenId> Ids(std::string_view text) const {
    return model_->tokenizer.Encode(text, /*add_special_tokens=*/false).value();
  }
};

TEST_F(ApiTest, ScoresABatchAsAnEvaluationHarnessAsks) {
  const Json body = Post("/v1/completions", R"({"prompt": [[10, 11, 12], [13]], "echo": true,
                                                "logprobs": 1, "max_tokens": 0})");
  EXPECT_EQ(body["choices"][0]["logprobs"]["token_logprobs"], Json::parse("[null, -1, -2]"));
  EXPECT_EQ(Ids(body["choices"][0]["text"].get<std::string>()), std::vector({10, 11, 12}));
  EXPECT_EQ(body["choices"][1]["logprobs"]["token_logprobs"], Json::parse("[null]"));
  EXPECT_EQ(body["choices"][1]["finish_reason"], "length");
  EXPECT_EQ(body["usage"]["total_tokens"], 4);
}

TEST_F(ApiTest, BothApisGiveNChoicesOfEachPrompt) {
  const Json body =
      Post("/v1/completions", R"({"prompt": ["~", "^"], "n": 2, "max_tokens": 1, "echo": true})");
  std::vector<std::string> texts;
  for (const Json& choice : body["choices"]) texts.push_back(choice["text"]);
  EXPECT_THAT(texts, ElementsAre("~~", "~~", "^^", "^^"));
  ASSERT_OK_AND_ASSIGN(
      const auto whole,
      Generate(
          "batch { prompts { text: '~' } prompts { text: '^' } } sampling { n: 3 max_tokens: 1 }"));
  EXPECT_THAT(whole.usage(), IsProto("prompt_tokens: 2 completion_tokens: 6"));
}

TEST_F(ApiTest, ABurstOfEchoesIsNoSignOfASlowClientAndGrpcGetsItInParts) {
  options_.max_unsent_bytes = 50'000;
  StartRouter();
  constexpr int kTokens = 30'000;
  const std::string prompt(kTokens, '~');
  const Json request = {{"prompt", prompt}, {"n", 8},          {"echo", true},
                        {"logprobs", 0},    {"max_tokens", 1}, {"stream", true}};
  // Neither client reads on until the router has written everything.
  const auto wait_for = [&](int requests) {
    return Eventually([&] {
      return Exports(absl::StrCat(R"(baton_requests_total{outcome="finished"} )", requests));
    });
  };
  bool written = false;
  ASSERT_OK_AND_ASSIGN(const HttpReply reply, HttpPostStream(url_ + "/v1/completions",
                                                             request.dump(), [&](std::string_view) {
                                                               written = written || wait_for(1);
                                                               return written;
                                                             }));
  EXPECT_TRUE(reply.body.ends_with("[DONE]\n\n"));

  grpc::ClientContext context;
  const auto reader = stub_->Generate(
      &context,
      Proto<v1::GenerateRequest>("prompt: '" + prompt +
                                 "' echo: true sampling { n: 8 logprobs: 0 max_tokens: 1 }"));
  EXPECT_TRUE(wait_for(2));
  std::map<int, int> scored;
  for (v1::GenerateResponse response; reader->Read(&response);) {
    const v1::Echo& echo = response.echo();
    ASSERT_LE(echo.logprobs_size(), 1024);
    int& before = scored[response.index()];
    if (before == 0) {
      EXPECT_TRUE(echo.text() == prompt);
    } else if (response.has_echo()) {
      EXPECT_EQ(echo.logprobs(0).chosen().logprob(), -before);
    }
    before += echo.logprobs_size();
  }
  EXPECT_OK(FromGrpc(reader->Finish()));
  EXPECT_THAT(scored, testing::AllOf(testing::SizeIs(8),
                                     testing::Each(testing::Pair(testing::_, kTokens))));
}

TEST_F(ApiTest, ALimitInsideACharacterGivesValidJson) {
  const Json body = Post("/v1/completions", R"({"prompt": "😀", "max_tokens": 2, "logprobs": 0})");
  EXPECT_EQ(body["choices"][0]["text"], "\uFFFD");
  EXPECT_EQ(body["choices"][0]["logprobs"]["tokens"], Json({"bytes:\\xf0", "bytes:\\x9f"}));
  EXPECT_EQ(body["choices"][0]["finish_reason"], "length");
}

TEST_F(ApiTest, MaxCompletionTokensWinsAndErrorsUseTheClientsNames) {
  const Json body = Chat(R"("max_completion_tokens": 5, "max_tokens": 2)");
  EXPECT_EQ(body["usage"]["completion_tokens"], 5);
  EXPECT_EQ(body["choices"][0]["finish_reason"], "length");
  const Json too_many = Chat(R"("max_completion_tokens": 99999)")["error"];
  EXPECT_EQ(too_many["param"], "max_completion_tokens");
  EXPECT_EQ(too_many["code"], "context_length_exceeded");
  EXPECT_EQ(Chat(R"("guided_regex": "[")")["error"]["param"], "guided_regex");
}

TEST_F(ApiTest, OneTextPartIsAPlainStringForEveryRole) {
  for (const std::string role : {"system", "user", "assistant", "tool"}) {
    const auto tokens = [&](const std::string& content) {
      return Post("/tokenize", absl::StrCat(R"({"messages": [{"role": ")", role,
                                            R"(", "content": )", content, "}]}"))
          .at("tokens");
    };
    EXPECT_EQ(tokens(R"([{"type": "text", "text": "a"}])"), tokens(R"("a")"));
    EXPECT_EQ(tokens(R"([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}])"),
              tokens(R"("a\nb")"));
  }
}

TEST_F(ApiTest, ThinkingAndCallsAreTheSameStreamedWholeAndOverGrpc) {
  options_.tool_call_parser = "hermes";
  options_.reasoning_parser = "qwen3";
  StartRouter();
  const std::string call =
      "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": \"é\"}}\n</tool_call>";
  node_->Say(Ids("<think>hm</think>ok" + call + "\n" + call));
  const std::string tools = R"("tools": [{"type": "function", "function": {"name": "f"}}])";
  const Json choice = Chat(tools)["choices"][0];
  const Json& message = choice["message"];
  EXPECT_EQ(choice["finish_reason"], "tool_calls");
  EXPECT_EQ(message["reasoning"], "hm");
  EXPECT_EQ(message["content"], "ok");
  ASSERT_EQ(message["tool_calls"].size(), 2);
  EXPECT_EQ(message["tool_calls"][1]["function"],
            Json({{"name", "f"}, {"arguments", R"({"a": "é"})"}}));
  EXPECT_NE(message["tool_calls"][0]["id"], message["tool_calls"][1]["id"]);
  EXPECT_THAT(message["tool_calls"][0]["id"].get<std::string>(),
              testing::MatchesRegex("[0-9A-Za-z]{9}"));
  EXPECT_EQ(node_->LatestJob().grammar(), "");

  ASSERT_OK_AND_ASSIGN(const HttpReply stream, HttpPost(url_ + "/v1/chat/completions",
                                                        ChatBody(tools + R"(, "stream": true)")));
  std::string thinking;
  std::map<int, std::string> arguments;
  for (const std::string_view event : absl::StrSplit(stream.body, "\n\n")) {
    if (!event.starts_with("data: {")) continue;
    const Json delta = Json::parse(event.substr(6))["choices"][0]["delta"];
    thinking += delta.value("reasoning_content", "");
    for (const Json& part : delta.value("tool_calls", Json::array())) {
      arguments[part["index"].get<int>()] += part["function"]["arguments"].get<std::string>();
    }
  }
  EXPECT_EQ(thinking, "hm");
  EXPECT_THAT(arguments, ElementsAre(std::pair(0, R"({"a": "é"})"), std::pair(1, R"({"a": "é"})")));

  ASSERT_OK_AND_ASSIGN(const auto whole,
                       Generate("chat { messages { role: 'user' } tools { name: 'f' } }"));
  EXPECT_EQ(whole.finish_reason(), v1::FINISH_REASON_TOOL_CALLS);
  EXPECT_EQ(whole.tool_calls().at(0).call().name(), "f");

  EXPECT_EQ(Chat(tools + R"(, "parallel_tool_calls": false)")["choices"][0]["message"]["tool_calls"]
                .size(),
            1);
  const Json none = Chat(tools + R"(, "tool_choice": "none")")["choices"][0];
  EXPECT_EQ(none["message"]["content"], "ok" + call + "\n" + call);
  EXPECT_EQ(none["finish_reason"], "stop");
  Chat(tools + R"(, "tool_choice": "required")");
  EXPECT_THAT(node_->LatestJob().grammar(), HasSubstr("<tool_call>"));
}

TEST_F(ApiTest, ASchemaReachesTheNodeInItsClientsOrder) {
  Chat(
      R"("max_tokens": 1, "logit_bias": {"5": 1}, "response_format": {"type": "json_schema", "json_schema": {
      "name": "n", "schema": {"properties": {"z": {}, "a": {}}}}})");
  EXPECT_THAT(node_->LatestJob().grammar(), HasSubstr(R"({"z": {}, "a": {}})"));
  EXPECT_EQ(node_->LatestJob().sampling().logit_bias_size(), 1);
}

TEST_F(ApiTest, AReplyThatIsNotStreamedIsGivenUpAtItsCap) {
  options_.max_reply_bytes = 1000;
  StartRouter();
  const Json body = Post("/v1/completions", R"({"n": 4, "max_tokens": 99, "prompt": ")" +
                                                std::string(50, '~') + "\"}");
  EXPECT_EQ(body["error"]["param"], "stream");
  EXPECT_TRUE(Eventually([&] { return Exports("baton_requests_in_flight 0"); }));
}

TEST_F(ApiTest, DescribesTheModel) {
  options_.served_model_name = "org/tiny";
  options_.version = "1.2.3";
  StartRouter();
  const Json card = Json::parse(Get("/v1/models").body)["data"][0];
  EXPECT_EQ(card["id"], "org/tiny");
  EXPECT_EQ(card["max_model_len"], 99999);
  for (const char* path : {"/v1/models/org/tiny", "/v1/models/org%2Ftiny"}) {
    EXPECT_EQ(Json::parse(Get(path).body), card);
  }
  EXPECT_EQ(Json::parse(Get("/v1/models/other").body)["error"]["code"], "model_not_found");
  EXPECT_EQ(Get("/version").body, R"({"version":"1.2.3"})");
  const Json tokenizer = Json::parse(Get("/tokenizer_info").body);
  EXPECT_EQ(tokenizer["eos_token"], "<|im_end|>");
  EXPECT_EQ(tokenizer["chat_template"], model_->chat_template->source());

  grpc::ClientContext context;
  v1::GetModelInfoResponse info;
  ASSERT_OK(FromGrpc(stub_->GetModelInfo(&context, {}, &info)));
  EXPECT_EQ(info.special_tokens().at("eos_token"), "<|im_end|>");
  EXPECT_EQ(info.chat_template(), model_->chat_template->source());
  info.clear_special_tokens();
  info.clear_chat_template();
  EXPECT_THAT(info, IsProto(absl::StrCat("vocab_size: ", model_->vocab_size, R"( model: 'org/tiny'
      architecture: 'LlamaForCausalLM' max_model_len: 99999 eos_token_ids: [0, 2]
      has_chat_template: true version: '1.2.3')")));
}

TEST_F(ApiTest, BothApisTokenizeAndDetokenize) {
  const std::string text = "<|im_start|>user\né<|im_end|>\n<|im_start|>assistant\n";
  const Json tokens = Post("/tokenize", Json({{"prompt", text}}).dump());
  EXPECT_EQ(tokens["tokens"], Json(Ids(text)));
  EXPECT_EQ(tokens["count"], Ids(text).size());
  EXPECT_EQ(Post("/detokenize", Json({{"tokens", Ids(text)}}).dump())["prompt"], text);
  EXPECT_EQ(Post("/detokenize", R"({"tokens": [-1]})")["error"]["param"], "tokens");
  EXPECT_EQ(Post("/tokenize", R"({"prompt": "", "model": "x"})")["error"]["param"], "model");

  grpc::ClientContext context;
  v1::TokenizeResponse ids;
  ASSERT_OK(FromGrpc(stub_->Tokenize(
      &context, Proto<v1::TokenizeRequest>("chat { messages { role: 'user' content: 'é' } }"),
      &ids)));
  EXPECT_THAT(ids.token_ids(), ElementsAreArray(Ids(text)));
  grpc::ClientContext back_context;
  v1::DetokenizeRequest request;
  *request.mutable_token_ids() = ids.token_ids();
  v1::DetokenizeResponse back;
  ASSERT_OK(FromGrpc(stub_->Detokenize(&back_context, request, &back)));
  EXPECT_EQ(back.text(), text);
}

}  // namespace
}  // namespace baton
