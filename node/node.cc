#include "node/node.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/log.h"
#include "base/grpc_streams.h"
#include "base/http/probes.h"
#include "base/overloaded.h"
#include "base/status.h"
#include "baton/internal/v1/node.grpc.pb.h"

namespace baton {
namespace {

// Each draft row needs a row of logits, and a step of more rows is bound by arithmetic anyway.
constexpr int kMaxDraftRows = 256;

std::string NameOf(const NodeOptions& options) {
  if (!options.name.empty()) return options.name;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return JoinHostPort(host.data(), options.grpc_port);
}

}  // namespace

// Answers from the loop, so that a router takes a stuck node for a silent one.
class Node::StatusService final : public wire::Node::CallbackService {
 public:
  explicit StatusService(Node& node)
      : streams(node.loop_, {.on_message = node.Bind(*node.core_, &NodeCore::OnWatch),
                             .on_end = node.Bind(*node.core_, &NodeCore::OnWatchEnd),
                             .on_open = node.Bind(*node.core_, &NodeCore::OnWatchOpened)}) {}

  ServerStreams<wire::WatchRequest, wire::NodeStatus> streams;

 private:
  grpc::ServerBidiReactor<wire::WatchRequest, wire::NodeStatus>* Watch(
      grpc::CallbackServerContext* context) override {
    return streams.Accept(context);
  }
};

absl::StatusOr<std::unique_ptr<Node>> Node::Open(NodeOptions options, wire::Role role,
                                                 const SpeculativeConfig& speculation,
                                                 const std::optional<Gpu>& gpu,
                                                 size_t set_aside_bytes) {
  options.engine.max_draft_rows =
      std::min(kMaxDraftRows, options.engine.max_num_seqs * speculation.num_speculative_tokens);
  std::unique_ptr<Node> node(new Node(options));
  Node& self = *node;
  self.registry_.DescribeBuild(role == wire::ROLE_PREFILL ? "prefill" : "decode");
  self.metrics_.SetSpeculativeConfig(MethodName(speculation.method),
                                     speculation.num_speculative_tokens,
                                     speculation.num_model_steps);
  const auto healthy = [&self] {
    return std::chrono::steady_clock::now() < self.healthy_until_.load();
  };
  const Probes probes{.healthy = healthy,
                      .ready = [&self, healthy] { return self.ready_ && healthy(); },
                      .accepted = [&self] { return self.accepted_.load(); },
                      .metrics = [&self] { return self.registry_.Render(); }};
  ASSIGN_OR_RETURN(self.http_, HttpServer::Start(options.host, options.port, ProbeRoutes(probes)));
  ASSIGN_OR_RETURN(
      self.model_,
      LoadModel(options, gpu, {speculation, set_aside_bytes, role == wire::ROLE_PREFILL}));
  self.engine_ = std::make_unique<EngineDriver>(
      self.loop_, *self.model_->runner, speculation, self.metrics_,
      Engine::Handlers{
          .on_event = [&self](const EngineEvent& event,
                              Instant now) { self.driver_.role->OnEngineEvent(event, now); },
          .on_settled = [&self] { self.OnSettled(); }});
  self.MakeCore(role);
  self.guides_ = std::make_unique<GuideDriver>(self.loop_, self.model_->checkpoint,
                                               self.Bind(*self.core_, &NodeCore::OnGuide));
  return node;
}

Node::Node(NodeOptions options) : options_(std::move(options)) {}

Node::~Node() { Stop(); }

void Node::MakeCore(wire::Role role) {
  core_ = std::make_unique<NodeCore>(
      NodeCore::Options{
          .name = NameOf(options_),
          .role = role,
          .fingerprint = model_->fingerprint,
          .vocab_size = model_->checkpoint.config().vocab_size,
          .num_layers = kv().layout().shape().num_layers(),
          .max_queued_requests = options_.max_queued_requests,
          .drain_timeout = options_.drain_timeout,
          .stall_timeout = options_.stall_timeout,
          .unsent_replies = [this](StreamId id) { return driver_.unsent(id); },
          .unsent_statuses = [this](StreamId id) { return status_service_->streams.Unsent(id); },
          .close_links = [this] { return !driver_.close_links || driver_.close_links(); }},
      engine_->engine(), registry_, metrics_);
  status_service_ = std::make_unique<StatusService>(*this);
}

absl::Status Node::Listen(std::vector<grpc::Service*> services, RoleDriver driver) {
  loop_.RunAndWait([&] {
    driver_ = std::move(driver);
    core_->Attach(*driver_.role);
  });
  loop_.Repeat(NodeCore::kTickPeriod, Bind(*core_, &NodeCore::OnTick));
  services.push_back(status_service_.get());
  ASSIGN_OR_RETURN(grpc_, GrpcServer::Start(options_.host, options_.grpc_port, services));
  grpc_->SetServing(true);
  ready_ = true;
  LOG(INFO) << "ready: gRPC on " << JoinHostPort(options_.host, grpc_->port()) << ", HTTP on "
            << JoinHostPort(options_.host, http_->port());
  return absl::OkStatus();
}

void Node::Drain() {
  ready_ = false;
  grpc_->SetServing(false);
  LOG(INFO) << "draining for at most " << ToSeconds(options_.drain_timeout) << " s";
  loop_.Post(Bind(*core_, &NodeCore::Drain));
  // The core keeps to the timeout, unless the loop is stuck.
  drained_.WaitForNotificationWithTimeout(
      absl::FromChrono(std::max(options_.drain_timeout, 2 * NodeCore::kTickPeriod)));
}

void Node::Stop() {
  ready_ = false;
  loop_.Stop();
  grpc_.reset();
}

void Node::OnSettled() {
  auto& watches = status_service_->streams;
  for (NodeCore::Action& action : core_->TakeActions(Instant::Now())) {
    std::visit(
        Overloaded{[&](NodeCore::WriteStatus& a) { watches.Write(a.id, std::move(a.message)); },
                   [&](NodeCore::CutWatch& a) { watches.Cut(a.id, a.status); },
                   [&](NodeCore::CutCall& a) { driver_.cut(a.id, a.status); },
                   [&](GuideOrder& a) { guides_->Make(std::move(a)); }},
        action);
  }
  driver_.perform_actions();
  accepted_ = core_->accepted();
  healthy_until_ = core_->healthy_until();
  if (core_->drained() && !drained_.HasBeenNotified()) drained_.Notify();
}

}  // namespace baton
