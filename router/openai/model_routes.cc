#include "router/openai/model_routes.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/http/probes.h"
#include "base/status.h"
#include "router/openai/error_json.h"
#include "router/openai/request_json.h"
#include "router/token_calls.h"
#include "text/json_text.h"

namespace baton {
namespace {

HttpResponse Answer(absl::StatusOr<std::string> json) {
  if (!json.ok()) return ErrorResponse(json.status());
  return {200, "application/json", *std::move(json)};
}

std::string MaxModelLen(const Dispatcher& dispatcher) {
  const int length = dispatcher.max_model_len();
  return length > 0 ? absl::StrCat(length) : "null";
}

std::string ModelCard(const Dispatcher& dispatcher, int64_t created) {
  const ServedModel& model = dispatcher.model();
  return absl::StrCat(R"({"id":)", JsonString(model.name), R"(,"object":"model","created":)",
                      created, R"(,"owned_by":"baton","root":)", JsonString(model.root),
                      R"(,"max_model_len":)", MaxModelLen(dispatcher), "}");
}

std::string TokenizerInfo(const ServedModel& model) {
  std::string json = "{";
  for (const auto& [name, token] : model.tokenizer.named_tokens()) {
    absl::StrAppend(&json, JsonString(name), ":", JsonString(token), ",");
  }
  return absl::StrCat(json, R"("chat_template":)",
                      model.chat_template ? JsonString(model.chat_template->source()) : "null",
                      "}");
}

absl::StatusOr<std::string> Tokens(std::string_view body, const Dispatcher& dispatcher) {
  ASSIGN_OR_RETURN(const v1::TokenizeRequest request, ParseTokenizeRequest(body));
  ASSIGN_OR_RETURN(const v1::TokenizeResponse response, TokenizeFor(request, dispatcher.model()));
  std::string json = absl::StrCat(R"({"count":)", response.token_ids_size(), R"(,"max_model_len":)",
                                  MaxModelLen(dispatcher), R"(,"tokens":)");
  AppendJsonList(response.token_ids(), json);
  json += R"(,"token_strs":null})";
  return json;
}

absl::StatusOr<std::string> Text(std::string_view body, const Dispatcher& dispatcher) {
  ASSIGN_OR_RETURN(const v1::DetokenizeRequest request, ParseDetokenizeRequest(body));
  ASSIGN_OR_RETURN(const v1::DetokenizeResponse response,
                   DetokenizeFor(request, dispatcher.model()));
  return absl::StrCat(R"({"prompt":)", JsonString(response.text()), "}");
}

HttpRoute WorkerRoute(std::string path, Dispatcher& dispatcher,
                      absl::StatusOr<std::string> (*answer)(std::string_view, const Dispatcher&)) {
  return {"POST", std::move(path),
          [&dispatcher, answer](std::string body, const std::shared_ptr<HttpResponder>& responder) {
            const size_t bytes = body.size();
            const absl::Status queued =
                dispatcher.Offload(bytes, [&dispatcher, answer, body = std::move(body), responder] {
                  responder->Respond(Answer(answer(body, dispatcher)));
                });
            if (!queued.ok()) responder->Respond(ErrorResponse(queued));
          }};
}

}  // namespace

std::vector<HttpRoute> ModelRoutes(Dispatcher& dispatcher) {
  const auto created = static_cast<int64_t>(Instant::Now().unix_seconds);
  const auto list = [&dispatcher, created] {
    return Answer(
        absl::StrCat(R"({"object":"list","data":[)", ModelCard(dispatcher, created), "]}"));
  };
  const auto one = [&dispatcher, created, list](std::string_view name) {
    if (name.empty()) return list();
    const absl::Status known = dispatcher.model().CheckName(name);
    return known.ok() ? Answer(ModelCard(dispatcher, created)) : ErrorResponse(known);
  };
  const ServedModel& model = dispatcher.model();
  return {GetRoute("/v1/models", list),
          {.method = "GET", .path = "/v1/models/", .below = one},
          WorkerRoute("/tokenize", dispatcher, Tokens),
          WorkerRoute("/detokenize", dispatcher, Text),
          GetRoute("/tokenizer_info", [&model] { return Answer(TokenizerInfo(model)); }),
          GetRoute("/version", [&model] {
            return Answer(absl::StrCat(R"({"version":)", JsonString(model.version), "}"));
          })};
}

}  // namespace baton
