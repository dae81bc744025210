#include "router/openai/http_call.h"

#include "router/call_ids.h"

namespace baton {
namespace {

class HttpCall final : public HttpObserver, public ApiCall {
 public:
  using ApiCall::ApiCall;

  void OnAnswer(HttpResponse& response) override {
    SetHttpStatus(response.status);
    response.headers.emplace_back(kRequestIdHeader, id());
  }
};

}  // namespace

std::shared_ptr<HttpObserver> OpenHttpCall(const CallLedger& ledger, std::string_view path,
                                           HeaderLookup header) {
  Api api = Api::kHttpOther;
  if (path == kCompletionsPath) api = Api::kCompletions;
  if (path == kChatPath) api = Api::kChat;
  return std::make_shared<HttpCall>(ledger, api, header);
}

std::shared_ptr<ApiCall> CallOf(const HttpResponder& responder) {
  return std::static_pointer_cast<HttpCall>(responder.observer());
}

}  // namespace baton
