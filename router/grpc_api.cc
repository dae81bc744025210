#include "router/grpc_api.h"

#include <grpcpp/alarm.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "base/grpc_streams.h"
#include "base/status.h"
#include "baton/v1/cluster.grpc.pb.h"
#include "baton/v1/inference.grpc.pb.h"

namespace baton {
namespace {

// What all Generate calls share.
struct Site {
  Dispatcher& dispatcher;
  GrpcApi::Limits limits;
  std::atomic<int>& open_calls;
};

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

  void OnResponse(v1::GenerateResponse response) override {
    // One call's responses are about alike in size. The last would free nothing if it were refused.
    const size_t unsent = queued();
    if (unsent == 0 || response.has_usage() ||
        unsent * response.SpaceUsedLong() <= site_.limits.max_unsent_bytes) {
      return Write(std::move(response));
    }
    OnEnd(absl::ResourceExhaustedError("the client reads the reply too slowly"));
    site_.dispatcher.Cancel(id_);
  }

  void OnEnd(const absl::Status& status) override {
    Close(status);
    Watch(queued());
  }

 private:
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
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    site_.dispatcher.Tokenize(*request, [=](const absl::StatusOr<std::vector<TokenId>>& ids) {
      if (ids.ok()) response->mutable_token_ids()->Assign(ids->begin(), ids->end());
      reactor->Finish(ToGrpc(ids.status()));
    });
    return reactor;
  }

  grpc::ServerUnaryReactor* GetModelInfo(grpc::CallbackServerContext* context,
                                         const v1::GetModelInfoRequest* request,
                                         v1::GetModelInfoResponse* response) override {
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(Describe(request->model(), *response)));
    return reactor;
  }

 private:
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
                                                        Limits limits, Dispatcher& dispatcher) {
  std::unique_ptr<GrpcApi> api(new GrpcApi);
  api->inference_ = std::make_unique<InferenceService>(Site{dispatcher, limits, api->open_calls_});
  api->cluster_ = std::make_unique<ClusterService>(dispatcher);
  ASSIGN_OR_RETURN(api->server_,
                   GrpcServer::Start(host, port, {api->inference_.get(), api->cluster_.get()}));
  api->SetServing(false);
  return api;
}

GrpcApi::~GrpcApi() = default;

void GrpcApi::SetServing(bool serving) {
  server_->SetServing(serving, v1::Inference::service_full_name());
}

}  // namespace baton
