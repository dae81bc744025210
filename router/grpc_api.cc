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
#include "router/token_calls.h"

namespace baton {
namespace {

// What all Generate calls share.
struct Site {
  Dispatcher& dispatcher;
  GrpcApi::Limits limits;
  std::atomic<int>& open_calls;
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
    call->id_ = site.dispatcher.Generate(call, request.ByteSizeLong());
    return call.get();
  }

  GenerateCall(const Site& site, grpc::CallbackServerContext* context, v1::GenerateRequest request)
      : site_(site), request_(std::move(request)), context_(context) {}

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
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(Describe(request->model(), *response)));
    return reactor;
  }

 private:
  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* OnWorker(grpc::CallbackServerContext& context,
                                     absl::StatusOr<Response> (*answer)(const Request&,
                                                                        const ServedModel&),
                                     const Request& request, Response& response) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    const absl::Status queued = site_.dispatcher.Offload(
        request.ByteSizeLong(),
        [reactor, answer, &request, &response, &model = site_.dispatcher.model()] {
          absl::StatusOr<Response> result = answer(request, model);
          if (result.ok()) response = std::move(*result);
          reactor->Finish(ToGrpc(result.status()));
        });
    if (!queued.ok()) reactor->Finish(ToGrpc(queued));
    return reactor;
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
  explicit ClusterService(const Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  grpc::ServerUnaryReactor* GetStatus(grpc::CallbackServerContext* context,
                                      const v1::GetStatusRequest* /*request*/,
                                      v1::GetStatusResponse* response) override {
    *response = *dispatcher_.status();
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

 private:
  const Dispatcher& dispatcher_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcApi>> GrpcApi::Start(const std::string& host, int port,
                                                        Limits limits,
                                                        const PublicGrpcOptions& options,
                                                        Dispatcher& dispatcher) {
  std::unique_ptr<GrpcApi> api(new GrpcApi);
  api->inference_ = std::make_unique<InferenceService>(Site{dispatcher, limits, api->open_calls_});
  api->cluster_ = std::make_unique<ClusterService>(dispatcher);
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
