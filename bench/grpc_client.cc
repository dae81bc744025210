#include "bench/grpc_client.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "base/router_channel.h"
#include "base/status.h"
#include "baton/v1/inference.grpc.pb.h"

namespace baton::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kModelInfoTimeout = std::chrono::seconds(20);

std::string Cause(const grpc::Status& status) {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  return absl::StrCat(absl::StatusCodeToString(code), ": ", status.error_message());
}

v1::GenerateRequest ToProto(const Request& request, const ClientOptions& options) {
  v1::GenerateRequest proto;
  proto.set_model(options.model);
  if (const auto* ids = std::get_if<TokenIds>(&request.prompt)) {
    proto.mutable_token_ids()->mutable_ids()->Assign(ids->begin(), ids->end());
  } else {
    proto.set_prompt(std::get<std::string>(request.prompt));
  }
  v1::SamplingParams& sampling = *proto.mutable_sampling();
  sampling.set_max_tokens(request.max_tokens);
  sampling.set_temperature(options.temperature);
  sampling.set_ignore_eos(options.ignore_eos);
  return proto;
}

// The inbox of the replies that have ended. Thread-safe.
class Inbox {
 public:
  void Put(Reply reply) {
    const std::lock_guard lock(mutex_);
    replies_.push_back(std::move(reply));
    filled_.notify_one();
  }

  std::vector<Reply> Take(Deadline until) {
    std::unique_lock lock(mutex_);
    filled_.wait_until(lock, until, [this] { return !replies_.empty(); });
    return std::exchange(replies_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::vector<Reply> replies_;
};

// It may be destroyed once its reply is in the inbox. gRPC's threads run its reactions.
class Call final : public grpc::ClientReadReactor<v1::GenerateResponse> {
 public:
  Call(v1::GenerateRequest request, Inbox& inbox) : request_(std::move(request)), inbox_(inbox) {}

  void Start(int id, v1::Inference::Stub& stub, Duration timeout) {
    context_.set_deadline(std::chrono::system_clock::now() + timeout);
    reply_ = {.id = id, .sent = Clock::now()};
    stub.async()->Generate(&context_, &request_, this);
    StartRead(&response_);
    StartCall();
  }

  void Cancel() { context_.TryCancel(); }

  void OnReadDone(bool ok) override {
    if (!ok) return;
    if (!response_.token_ids().empty()) reply_.chunks.push_back(Clock::now());
    if (response_.has_usage()) {
      const v1::Usage& usage = response_.usage();
      reply_.usage = Usage{usage.prompt_tokens(), usage.completion_tokens(), usage.cached_tokens()};
    }
    StartRead(&response_);
  }

  void OnDone(const grpc::Status& status) override {
    reply_.ended = Clock::now();
    if (!status.ok()) {
      reply_.error = Cause(status);
    } else if (reply_.chunks.empty()) {
      reply_.error = "the stream ended with no token";
    }
    inbox_.Put(std::move(reply_));
  }

 private:
  const v1::GenerateRequest request_;
  Inbox& inbox_;
  grpc::ClientContext context_;
  v1::GenerateResponse response_;
  Reply reply_;
};

class GrpcClient final : public Client {
 public:
  explicit GrpcClient(ClientOptions options) : options_(std::move(options)) {}

  ~GrpcClient() override {
    for (const auto& [id, call] : open_) call->Cancel();
    while (!open_.empty()) Wait(Clock::now() + std::chrono::seconds(1));
  }

  absl::StatusOr<ServerInfo> Connect() override {
    ASSIGN_OR_RETURN(const auto channel, DialRouter(options_.address, options_.access));
    stub_ = v1::Inference::NewStub(channel);
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kModelInfoTimeout);
    v1::GetModelInfoRequest request;
    request.set_model(options_.model);
    v1::GetModelInfoResponse info;
    if (const grpc::Status status = stub_->GetModelInfo(&context, request, &info); !status.ok()) {
      return absl::UnavailableError(
          absl::StrCat(options_.address, ": ", WithAccessHint(status, options_.access).ToString()));
    }
    options_.model = info.model();
    return ServerInfo{info.model(), info.vocab_size()};
  }

  void Send(int id, const Request& request) override {
    open_[id] = std::make_unique<Call>(ToProto(request, options_), inbox_);
    open_[id]->Start(id, *stub_, options_.request_timeout);
  }

  std::vector<Reply> Wait(Deadline until) override {
    std::vector<Reply> replies = inbox_.Take(until);
    for (const Reply& reply : replies) open_.erase(reply.id);
    return replies;
  }

 private:
  ClientOptions options_;
  std::unique_ptr<v1::Inference::Stub> stub_;
  Inbox inbox_;
  std::map<int, std::unique_ptr<Call>> open_;
};

}  // namespace

std::unique_ptr<Client> MakeGrpcClient(ClientOptions options) {
  return std::make_unique<GrpcClient>(std::move(options));
}

}  // namespace baton::bench
