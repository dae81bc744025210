#include "prefill_node/prefill_server.h"

#include <functional>
#include <utility>

#include "base/grpc_streams.h"
#include "base/status.h"
#include "baton/internal/v1/node.grpc.pb.h"
#include "kvtransfer/kv_sender.h"
#include "node/node.h"
#include "prefill_node/prefill_role.h"
#include "prefill_node/speculative_config.h"

namespace baton {
namespace {

using Streams = ServerStreams<wire::PrefillRequest, wire::PrefillReply>;

class Driver final : public PrefillServer, public wire::Prefill::CallbackService {
 public:
  Driver(std::unique_ptr<Node> node, LinkOptions link)
      : node_(std::move(node)),
        role_(node_->context()),
        streams_(node_->loop(), node_->CallHandlers<Streams>(role_)),
        sender_(node_->loop(), node_->kv(), std::move(link),
                {.on_done = node_->Bind(role_, &PrefillRole::OnKvDone)}) {}

  ~Driver() override { node_->Stop(); }

  void Drain() override { node_->Drain(); }

  absl::Status Serve() {
    return node_->Serve(
        {this, sender_.service()}, role_, streams_, [this] { PerformActions(); },
        [this] {
          sender_.Close();
          return sender_.closed();
        });
  }

 private:
  grpc::ServerBidiReactor<wire::PrefillRequest, wire::PrefillReply>* Compute(
      grpc::CallbackServerContext* context) override {
    return streams_.Accept(context);
  }

  void PerformActions() {
    for (PrefillRole::Action& action : role_.TakeActions()) {
      std::visit([this](auto& a) { Perform(a); }, action);
    }
  }
  void Perform(PrefillRole::Reply& a) { streams_.Write(a.id, std::move(a.message)); }
  void Perform(PrefillRole::EndStream& a) {
    streams_.Finish(a.id, a.status);
    if (!a.job) return;
    // A decode node hangs up once it has what it needs, which may be before this end knows that.
    const bool served = a.job->completion_tokens > 0 && absl::IsCancelled(a.status);
    LogJob(node_->request_log(), *std::move(a.job), served ? absl::OkStatus() : a.status);
  }
  void Perform(PrefillRole::BeginKv& a) {
    sender_.Begin(a.id, a.link, a.peer_id, std::move(a.blocks));
  }
  void Perform(PrefillRole::MarkKvReady& a) { sender_.MarkReady(a.id, a.blocks, a.layers); }
  void Perform(PrefillRole::CancelKv& a) { sender_.Cancel(a.id); }

  const std::unique_ptr<Node> node_;
  PrefillRole role_;
  Streams streams_;
  KvSender sender_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PrefillServer>> PrefillServer::Start(const NodeOptions& options,
                                                                    TransportChoice transport) {
  ASSIGN_OR_RETURN(const auto speculation, ResolveForPrefill(options.speculative_config));
  ASSIGN_OR_RETURN(const std::optional<Gpu> gpu, ChooseGpu(options));
  RETURN_IF_ERROR(CheckTransport(transport, gpu.has_value(), options.engine.ranks.size()));
  ASSIGN_OR_RETURN(auto node, Node::Open(options, wire::ROLE_PREFILL, speculation, gpu,
                                         LinkDeviceBytes(transport)));
  LinkOptions link{transport,
                   node->fingerprint(),
                   gpu ? gpu->uuid : "",
                   std::bind_front(&NodeMetrics::CountTransfer, &node->metrics()),
                   node->drafter_name(),
                   {options.engine.ranks, node->whole_kv(), node->rank_sockets()}};
  auto driver = std::make_unique<Driver>(std::move(node), std::move(link));
  RETURN_IF_ERROR(driver->Serve());
  return driver;
}

}  // namespace baton
