#include "router/openai/routes.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/status.h"
#include "router/field_error.h"
#include "router/openai/error_json.h"
#include "router/openai/http_call.h"
#include "router/openai/reply_json.h"
#include "router/openai/request_json.h"

namespace baton {
namespace {

constexpr int kDefaultCompletionTokens = 16;

// What all requests of a route share.
struct Site {
  Endpoint endpoint;
  Dispatcher& dispatcher;
  size_t max_reply_bytes;
};

class HttpCaller final : public Caller {
 public:
  HttpCaller(const Site& site, std::string body, std::shared_ptr<HttpResponder> responder)
      : site_(site), body_(std::move(body)), responder_(std::move(responder)) {}

  absl::StatusOr<v1::GenerateRequest> TakeRequest() override {
    const std::string body = std::move(body_);
    ASSIGN_OR_RETURN(OpenAiRequest parsed, ParseOpenAiRequest(site_.endpoint, body));
    shape_ = parsed.shape;
    names_ = std::move(parsed.names);
    return std::move(parsed.request);
  }

  int DefaultMaxTokens() const override {
    return site_.endpoint == Endpoint::kCompletions ? kDefaultCompletionTokens : 0;
  }

  void SetPrompts(std::span<const std::span<const TokenId>> prompts, int n) override {
    const auto created = static_cast<int64_t>(Instant::Now().unix_seconds);
    encoder_.emplace(shape_, site_.dispatcher.model().name, created, prompts, n);
  }

  bool OnResponse(v1::GenerateResponse response) override {
    if (!shape_.stream) {
      if (!too_large_) encoder_->Collect(response);
      too_large_ = encoder_->collected_bytes() > site_.max_reply_bytes;
      return !too_large_;
    }
    // The header waits for the first token, so that an earlier failure gets its own status.
    if (!std::exchange(streaming_, true)) responder_->BeginStream("text/event-stream");
    std::string events = encoder_->Events(response);
    responder_->AllowBehind(std::min(encoder_->repeated_bytes(), site_.max_reply_bytes));
    responder_->Write(std::move(events));
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    if (streaming_) {
      if (!status.ok()) responder_->Write(ErrorEvents(status));
      return responder_->EndStream();
    }
    if (too_large_) {
      const absl::Status error = FieldError(
          "stream",
          absl::StrCat("must be true for a reply of more than ", site_.max_reply_bytes, " bytes"));
      CallOf(*responder_)->SetStatus(error);
      return responder_->Respond(ErrorResponse(error));
    }
    if (!status.ok()) return responder_->Respond(ErrorResponse(InClientsWords(status)));
    responder_->Respond({200, "application/json", encoder_->Whole()});
  }

 private:
  absl::Status InClientsWords(const absl::Status& error) const {
    const std::optional<std::string> field = FieldOf(error);
    if (!field || !names_.contains(*field)) return error;
    return RenameField(error, names_.at(*field));
  }

  const Site site_;
  std::string body_;
  const std::shared_ptr<HttpResponder> responder_;

  // Set by the worker, and read only once a response or an error about a field has come.
  ReplyShape shape_;
  std::map<std::string, std::string> names_;
  std::optional<ReplyEncoder> encoder_;

  bool streaming_ = false;
  bool too_large_ = false;
};

HttpRoute GenerateRoute(std::string path, const Site& site) {
  return {"POST", std::move(path),
          [site](std::string body, const std::shared_ptr<HttpResponder>& responder) {
            const size_t bytes = body.size();
            const RequestId id = site.dispatcher.Generate(
                std::make_shared<HttpCaller>(site, std::move(body), responder), CallOf(*responder),
                bytes);
            responder->OnHangUp([&dispatcher = site.dispatcher, id] { dispatcher.Cancel(id); });
          }};
}

}  // namespace

std::vector<HttpRoute> GenerateRoutes(Dispatcher& dispatcher, size_t max_reply_bytes) {
  return {GenerateRoute(kCompletionsPath, {Endpoint::kCompletions, dispatcher, max_reply_bytes}),
          GenerateRoute(kChatPath, {Endpoint::kChat, dispatcher, max_reply_bytes})};
}

}  // namespace baton
