// A scripted decode node, for tests of the router over real sockets.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "baton/internal/v1/node.grpc.pb.h"
#include "proto/fingerprint.h"
#include "router/testing.h"

namespace baton {

// Repeats the prompt, one token a message. It finishes at `max_tokens` or when told to stop, and
// otherwise falls silent once the prompt is used up, or after `limit` tokens. A scored token's
// logprob is minus its position.
class EchoNode {
 public:
  EchoNode(const wire::Fingerprint& fingerprint, int port) {
    *status_.mutable_fingerprint() = fingerprint;
    server_ = GrpcServer::Start("127.0.0.1", port, {&node_, &decode_}).value();
  }
  ~EchoNode() {
    server_.reset();
    loop_.Stop();
  }

  int port() const { return server_->port(); }

  std::string address() const { return JoinHostPort("127.0.0.1", port()); }

  // Until Thaw(), it reads its connections and does nothing else.
  void Freeze() {
    loop_.Post([this] { thawed_.WaitForNotification(); });
  }
  void Thaw() { thawed_.Notify(); }

  // Later jobs get these tokens in place of their prompt, and then stop.
  void Say(std::vector<int> tokens) {
    loop_.RunAndWait([&] { script_ = std::move(tokens); });
  }

  wire::Job LatestJob() {
    wire::Job job;
    loop_.RunAndWait([&] { job = latest_; });
    return job;
  }

  std::atomic<int> limit = std::numeric_limits<int>::max();
  std::atomic<bool> full = false;
  std::atomic<int> started = 0;
  std::atomic<int> cancelled = 0;

 private:
  struct NodeService : wire::Node::CallbackService {
    explicit NodeService(EchoNode& echo) : owner(echo) {}
    grpc::ServerBidiReactor<wire::WatchRequest, wire::NodeStatus>* Watch(
        grpc::CallbackServerContext* /*context*/) override {
      return owner.watches_.Accept();
    }
    EchoNode& owner;
  };
  struct DecodeService : wire::Decode::CallbackService {
    explicit DecodeService(EchoNode& echo) : owner(echo) {}
    grpc::ServerBidiReactor<wire::DecodeRequest, wire::DecodeReply>* Generate(
        grpc::CallbackServerContext* /*context*/) override {
      return owner.calls_.Accept();
    }
    EchoNode& owner;
  };

  void OnRequest(StreamId id, const wire::DecodeRequest& request) {
    if (request.has_stop()) return Finish(id, "STOP");
    const wire::Job& job = request.start().job();
    if (full) return calls_.Finish(id, absl::ResourceExhaustedError("full"));
    latest_ = job;
    if (job.has_prompt_logprobs()) Score(id, job);
    const std::span<const int> source =
        script_.empty() ? std::span<const int>(job.prompt()) : script_;
    const int end = std::min({static_cast<int>(source.size()), job.max_tokens(), limit.load()});
    for (int i = job.output_size(); i < end; ++i) {
      wire::DecodeReply reply;
      wire::Token& token = *reply.add_tokens();
      token.set_position(job.prompt_size() + i);
      token.set_id(source[i]);
      calls_.Write(id, reply);
    }
    if (end == job.max_tokens()) Finish(id, "LENGTH");
    if (end < job.max_tokens() && end == script_.size() && end > 0) Finish(id, "STOP");
    ++started;
  }

  void Score(StreamId id, const wire::Job& job) {
    wire::DecodeReply reply;
    for (int i = job.scored_tokens() + 1; i < job.prompt_size(); ++i) {
      wire::Token& token = *reply.add_prompt_tokens();
      token.set_position(i);
      token.set_id(job.prompt(i));
      token.set_logprob(-i);
    }
    calls_.Write(id, reply);
  }

  void Finish(StreamId id, const std::string& reason) {
    calls_.Write(id, Proto<wire::DecodeReply>("finish { reason: FINISH_REASON_" + reason +
                                              " metrics { decode { node: 'echo' } } }"));
    calls_.Finish(id, absl::OkStatus());
  }

  std::vector<int> script_;
  wire::Job latest_;
  absl::Notification thawed_;
  EventLoop loop_{"echo"};
  wire::NodeStatus status_ = Proto<wire::NodeStatus>("role: ROLE_DECODE max_model_len: 99999");
  ServerStreams<wire::WatchRequest, wire::NodeStatus> watches_{
      loop_, {[this](StreamId id, const auto&) { watches_.Write(id, status_); }, [](StreamId) {}}};
  ServerStreams<wire::DecodeRequest, wire::DecodeReply> calls_{
      loop_,
      {[this](StreamId id, const auto& request) { OnRequest(id, request); },
       [this](StreamId) { ++cancelled; }}};
  NodeService node_{*this};
  DecodeService decode_{*this};
  std::unique_ptr<GrpcServer> server_;
};

}  // namespace baton
