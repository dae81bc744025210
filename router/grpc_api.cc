#include "router/grpc_api.h"

#include <grpcpp/alarm.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "base/grpc_streams.h"
#include "base/status.h"
#include "baton/v1/cluster.grpc.pb.h"
#include "baton/v1/inference.grpc.pb.h"
#include "router/call_ids.h"
#include "router/token_calls.h"

namespace baton {
namespace {

// What all calls share.
struct Site {
  Dispatcher& dispatcher;
  const CallLedger& ledger;
  GrpcApi::Limits limits;
  std::atomic<int>& open_calls;
};

std::shared_ptr<ApiCall> OpenCall(const Site& site, Api api, grpc::CallbackServerContext& context) {
  auto call =
      std::make_shared<ApiCall>(site.ledger, api, [&](const char* name) -> std::string_view {
        const auto [first, end] = context.client_metadata().equal_range(name);
        return first == end ? "" : std::string_view(first->second.data(), first->second.size());
      });
  context.AddInitialMetadata(kRequestIdHeader, call->id());
  return call;
}

// A call that has one response.
class UnaryCall {
 public:
  UnaryCall(const Site& site, grpc::CallbackServerContext& context)
      : call_(OpenCall(site, Api::kGrpcOther, context)), reactor_(context.DefaultReactor()) {}

  grpc::ServerUnaryReactor* reactor() const { return reactor_; }
  grpc::ServerUnaryReactor* Finish(const absl::Status& status) const {
    call_->SetStatus(status);
    reactor_->Finish(ToGrpc(status));
    return reactor_;
  }

 private:
  std::shared_ptr<ApiCall> call_;
  grpc::ServerUnaryReactor* reactor_;
};

// With 20 alternatives each, far below the 4 MiB that a gRPC client takes by default.
constexpr int kMaxEchoLogprobs = 1024;

// Takes a long echo out of `response`, and gives it in parts that go before it.
std::vector<v1::GenerateResponse> SplitEcho(v1::GenerateResponse& response) {
  std::vector<v1::GenerateResponse> parts;
  if (response.echo().logprobs_size() <= kMaxEchoLogprobs) return parts;
  v1::Echo& echo = *response.mutable_echo();
  for (int i = 0; i < echo.logprobs_size(); ++i) {
    if (i % kMaxEchoLogprobs == 0) {
      v1::GenerateResponse& part = parts.emplace_back();
      part.set_request_id(response.request_id());
      part.set_index(response.index());
      part.set_system_fingerprint(response.system_fingerprint());
    }
    parts.back().mutable_echo()->add_token_ids(echo.token_ids(i));
    parts.back().mutable_echo()->add_logprobs()->Swap(echo.mutable_logprobs(i));
  }
  parts.front().mutable_echo()->mutable_text()->swap(*echo.mutable_text());
  response.clear_echo();
  return parts;
}

using GenerateReactor = grpc::ServerWriteReactor<v1::GenerateResponse>;

class GenerateCall final : public Caller,
                           public QueuedWriter<GenerateReactor, v1::GenerateResponse> {
 public:
  static GenerateReactor* Start(const Site& site, grpc::CallbackServerContext* context,
                                const v1::GenerateRequest& request) {
    ++site.open_calls;
    const auto call = std::make_shared<GenerateCall>(site, context, request);
    call->self_ = call;
    call->id_ = site.dispatcher.Generate(call, call->api_call_, request.ByteSizeLong());
    return call.get();
  }

  GenerateCall(const Site& site, grpc::CallbackServerContext* context, v1::GenerateRequest request)
      : site_(site),
        api_call_(OpenCall(site, Api::kGrpcGenerate, *context)),
        request_(std::move(request)),
        context_(context) {}

  absl::StatusOr<v1::GenerateRequest> TakeRequest() override { return std::move(request_); }

  bool OnResponse(v1::GenerateResponse response) override {
    for (const size_t unsent = queued(); sizes_.size() > unsent; sizes_.pop_front()) {
      unsent_bytes_ -= sizes_.front();
    }
    const size_t allowance = std::min(echo_bytes_, site_.limits.max_reply_bytes);
    // The last response would free nothing if it were refused.
    if (unsent_bytes_ > site_.limits.max_unsent_bytes + allowance && !response.has_usage()) {
      OnEnd(absl::ResourceExhaustedError("the client reads the reply too slowly"));
      return false;
    }
    for (v1::GenerateResponse& part : SplitEcho(response)) Send(std::move(part));
    Send(std::move(response));
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    api_call_->SetStatus(status);
    Close(status);
    Watch(queued());
  }

 private:
  void Send(v1::GenerateResponse response) {
    // One that goes straight to gRPC is not behind, and measuring takes time.
    const size_t size = sizes_.emplace_back(sizes_.empty() ? 0 : response.SpaceUsedLong());
    unsent_bytes_ += size;
    if (response.has_echo()) echo_bytes_ += size;
    Write(std::move(response));
  }

  // Otherwise a client that never reads would keep its messages for as long as its connection.
  void Watch(size_t unsent) {
    const std::scoped_lock lock(mutex_);
    if (unsent == 0 || context_ == nullptr) return;
    alarm_ = std::make_unique<grpc::Alarm>();
    alarm_->Set(std::chrono::system_clock::now() + site_.limits.unread_timeout,
                [weak = std::weak_ptr(self_), unsent](bool fired) {
                  if (const auto call = fired ? weak.lock() : nullptr) call->Review(unsent);
                });
  }

  void Review(size_t unsent_before) {
    if (const size_t unsent = queued(); unsent < unsent_before) return Watch(unsent);
    const std::scoped_lock lock(mutex_);
    if (context_ != nullptr) context_->TryCancel();
  }

  void End(const absl::Status& status) override { Finish(ToGrpc(status)); }
  void OnCancel() override { Close(absl::CancelledError()); }
  void OnDone() override {
    {
      const std::scoped_lock lock(mutex_);
      context_ = nullptr;
    }
    site_.dispatcher.Cancel(id_);
    --site_.open_calls;
    const auto last = std::move(self_);
  }

  const Site site_;
  const std::shared_ptr<ApiCall> api_call_;
  v1::GenerateRequest request_;  // A copy: a worker may come to it after gRPC has freed its own.
  std::atomic<RequestId> id_ = 0;
  std::deque<size_t> sizes_;  // Of the queued responses, and their sum. For the loop's thread.
  size_t unsent_bytes_ = 0;
  size_t echo_bytes_ = 0;  // No client could take these as fast as a step scores prompts.
  std::shared_ptr<GenerateCall> self_;    // gRPC's share, until OnDone().
  std::mutex mutex_;                      // For the two below.
  grpc::CallbackServerContext* context_;  // gRPC frees it after OnDone().
  std::unique_ptr<grpc::Alarm> alarm_;
};

class InferenceService final : public v1::Inference::CallbackService {
 public:
  explicit InferenceService(const Site& site) : site_(site) {}

  GenerateReactor* Generate(grpc::CallbackServerContext* context,
                            const v1::GenerateRequest* request) override {
    return GenerateCall::Start(site_, context, *request);
  }

  grpc::ServerUnaryReactor* Tokenize(grpc::CallbackServerContext* context,
                                     const v1::TokenizeRequest* request,
                                     v1::TokenizeResponse* response) override {
    return OnWorker(*context, TokenizeFor, *request, *response);
  }

  grpc::ServerUnaryReactor* Detokenize(grpc::CallbackServerContext* context,
                                       const v1::DetokenizeRequest* request,
                                       v1::DetokenizeResponse* response) override {
    return OnWorker(*context, DetokenizeFor, *request, *response);
  }

  grpc::ServerUnaryReactor* GetModelInfo(grpc::CallbackServerContext* context,
                                         const v1::GetModelInfoRequest* request,
                                         v1::GetModelInfoResponse* response) override {
    return UnaryCall(site_, *context).Finish(Describe(request->model(), *response));
  }

 private:
  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* OnWorker(grpc::CallbackServerContext& context,
                                     absl::StatusOr<Response> (*answer)(const Request&,
                                                                        const ServedModel&),
                                     const Request& request, Response& response) {
    const UnaryCall call(site_, context);
    const absl::Status queued = site_.dispatcher.Offload(
        request.ByteSizeLong(),
        [call, answer, &request, &response, &model = site_.dispatcher.model()] {
          absl::StatusOr<Response> result = answer(request, model);
          if (result.ok()) response = std::move(*result);
          call.Finish(result.status());
        });
    return queued.ok() ? call.reactor() : call.Finish(queued);
  }

  absl::Status Describe(const std::string& name, v1::GetModelInfoResponse& info) const {
    const ServedModel& model = site_.dispatcher.model();
    RETURN_IF_ERROR(model.CheckName(name));
    info.set_max_model_len(site_.dispatcher.max_model_len());
    if (info.max_model_len() == 0) return absl::UnavailableError("no decode node is up");
    info.set_model(model.name);
    info.set_architecture(model.architecture);
    info.set_vocab_size(model.vocab_size);
    info.mutable_eos_token_ids()->Assign(model.eos_token_ids.begin(), model.eos_token_ids.end());
    info.set_has_chat_template(model.chat_template.has_value());
    if (model.chat_template) info.set_chat_template(model.chat_template->source());
    const auto& named = model.tokenizer.named_tokens();
    info.mutable_special_tokens()->insert(named.begin(), named.end());
    info.set_version(model.version);
    return absl::OkStatus();
  }

  const Site site_;
};

class ClusterService final : public v1::Cluster::CallbackService {
 public:
  explicit ClusterService(const Site& site) : site_(site) {}

  grpc::ServerUnaryReactor* GetStatus(grpc::CallbackServerContext* context,
                                      const v1::GetStatusRequest* /*request*/,
                                      v1::GetStatusResponse* response) override {
    *response = *site_.dispatcher.status();
    return UnaryCall(site_, *context).Finish(absl::OkStatus());
  }

 private:
  const Site site_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcApi>> GrpcApi::Start(const std::string& host, int port,
                                                        Limits limits, PublicGrpcOptions options,
                                                        Dispatcher& dispatcher,
                                                        const CallLedger& ledger) {
  std::unique_ptr<GrpcApi> api(new GrpcApi);
  const Site site = {dispatcher, ledger, limits, api->open_calls_};
  api->inference_ = std::make_unique<InferenceService>(site);
  api->cluster_ = std::make_unique<ClusterService>(site);
  options.on_refused = [&ledger](std::string_view method, HeaderLookup metadata) {
    const bool generates = method == "/baton.v1.Inference/Generate";
    ApiCall(ledger, generates ? Api::kGrpcGenerate : Api::kGrpcOther, metadata)
        .SetStatus(absl::UnauthenticatedError(""));
  };
  ASSIGN_OR_RETURN(
      api->server_,
      GrpcServer::StartPublic(host, port, {api->inference_.get(), api->cluster_.get()}, options));
  api->SetServing(false);
  return api;
}

GrpcApi::~GrpcApi() = default;

void GrpcApi::SetServing(bool serving) {
  server_->SetServing(serving, v1::Inference::service_full_name());
}

}  // namespace baton
