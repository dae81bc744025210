#include "tests/http_answer.h"

#include <google/protobuf/json/json.h>

#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/testing.h"
#include "tests/harness/http_client.h"

namespace baton {
namespace {

using Json = nlohmann::json;

absl::Status JoinEvents(const HttpReply& reply, Answer& answer) {
  if (reply.status != 200) return absl::UnknownError(absl::StrCat(reply.status, " ", reply.body));
  for (std::string_view event : absl::StrSplit(reply.body, "\n\n", absl::SkipEmpty())) {
    event = absl::StripPrefix(event, "data: ");
    if (event == "[DONE]") return absl::OkStatus();
    const Json chunk = Json::parse(event);
    if (chunk.contains("error")) return absl::UnknownError(event);
    const Json& choice = chunk.at("choices").at(0);
    answer.text += choice.at("text").get<std::string>();
    for (const Json& token : choice.at("token_ids")) answer.tokens.push_back(token.get<int32_t>());
  }
  return absl::DataLossError("the stream ended without [DONE]");
}

}  // namespace

std::string CompletionBody(const v1::GenerateRequest& request) {
  std::string sampling;
  CHECK_OK(google::protobuf::json::MessageToJsonString(request.sampling(), &sampling,
                                                       {.preserve_proto_field_names = true}));
  Json body = Json::parse(sampling);
  // Protobuf writes a 64-bit number as a string.
  if (request.sampling().has_seed()) body["seed"] = request.sampling().seed();
  body["prompt"] = request.token_ids().ids();
  body["priority"] = request.priority();
  body["stream"] = true;
  body["return_token_ids"] = true;
  return body.dump();
}

Answer GenerateOverHttp(const TestServer& router, const v1::GenerateRequest& request,
                        const std::function<void()>& on_bytes) {
  const absl::StatusOr<HttpReply> reply = HttpPostStream(
      router.url() + "/v1/completions", CompletionBody(request), [&](std::string_view /*bytes*/) {
        if (on_bytes) on_bytes();
        return true;
      });
  Answer answer;
  answer.status = reply.ok() ? JoinEvents(*reply, answer) : reply.status();
  return answer;
}

void ExpectSameText(const Answer& actual, const Answer& reference) {
  EXPECT_OK(actual.status);
  EXPECT_FALSE(reference.tokens.empty());
  EXPECT_EQ(actual.tokens, reference.tokens);
  EXPECT_EQ(actual.text, reference.text);
}

}  // namespace baton
