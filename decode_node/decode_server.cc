#include "decode_node/decode_server.h"

#include <functional>
#include <utility>

#include "base/grpc_streams.h"
#include "base/status.h"
#include "baton/internal/v1/node.grpc.pb.h"
#include "decode_node/decode_role.h"
#include "decode_node/link_series.h"
#include "decode_node/speculative_config.h"
#include "kvtransfer/kv_receiver.h"
#include "node/node.h"

namespace baton {
namespace {

constexpr Duration kPrunePeriod = std::chrono::minutes(1);
constexpr Duration kLinkSeriesPeriod = std::chrono::milliseconds(250);

using Streams = ServerStreams<wire::DecodeRequest, wire::DecodeReply>;

class Driver final : public DecodeServer, public wire::Decode::CallbackService {
 public:
  Driver(std::unique_ptr<Node> node, LinkOptions link, int stream_interval, int draft_tokens)
      : node_(std::move(node)),
        role_(node_->context(), stream_interval, draft_tokens),
        streams_(node_->loop(), node_->CallHandlers<Streams>(role_)),
        calls_(node_->loop(), {.on_message = node_->Bind(role_, &DecodeRole::OnPrefillReply),
                               .on_end = node_->Bind(role_, &DecodeRole::OnPrefillEnd)}),
        receiver_(node_->loop(), node_->kv(), std::move(link),
                  {.on_linked = node_->Bind(role_, &DecodeRole::OnLinked),
                   .on_done = node_->Bind(role_, &DecodeRole::OnKvDone),
                   .on_link = node_->Bind(role_, &DecodeRole::OnLinkChanged)}) {}

  ~Driver() override { node_->Stop(); }

  void Drain() override { node_->Drain(); }

  absl::Status Serve() {
    node_->loop().Repeat(kPrunePeriod, [this] { PrunePeers(); });
    node_->loop().Repeat(kLinkSeriesPeriod, [this] { link_series_.Update(receiver_.Links()); });
    return node_->Serve({this}, role_, streams_, [this] { PerformActions(); });
  }

 private:
  // A channel for calls, made anew with each link, so that it never waits out the back-off from an
  // earlier life of the peer.
  struct Peer {
    LinkEpoch link = 0;
    std::unique_ptr<wire::Prefill::Stub> stub;
    bool used = false;  // Since the last pruning.
  };

  grpc::ServerBidiReactor<wire::DecodeRequest, wire::DecodeReply>* Generate(
      grpc::CallbackServerContext* context) override {
    return streams_.Accept(context);
  }

  // A call that is still open keeps its channel.
  void PrunePeers() {
    absl::erase_if(peers_, [](auto& entry) { return !std::exchange(entry.second.used, false); });
  }

  void PerformActions() {
    for (DecodeRole::Action& action : role_.TakeActions()) {
      std::visit([this](auto& a) { Perform(a); }, action);
    }
  }
  void Perform(DecodeRole::Reply& a) { streams_.Write(a.id, std::move(a.message)); }
  void Perform(DecodeRole::EndStream& a) {
    streams_.Finish(a.id, a.status);
    if (a.job) LogJob(node_->request_log(), *std::move(a.job), a.status);
  }
  void Perform(DecodeRole::ExpectKv& a) { receiver_.Expect(a.id, a.address, std::move(a.blocks)); }
  void Perform(DecodeRole::MeetPrefill& a) { receiver_.Meet(a.address); }
  void Perform(DecodeRole::CancelHandoff& a) {
    calls_.Cancel(a.id);
    receiver_.Cancel(a.id);
  }
  void Perform(DecodeRole::CallPrefill& a) {
    Peer& peer = peers_[a.address];
    if (peer.stub == nullptr || peer.link != a.message.link_epoch()) {
      peer = {a.message.link_epoch(), wire::Prefill::NewStub(Dial(a.address))};
    }
    peer.used = true;
    calls_.Open(a.id,
                [&](auto* context, auto* call) { peer.stub->async()->Compute(context, call); });
    calls_.Write(a.id, std::move(a.message));
  }

  const std::unique_ptr<Node> node_;
  DecodeRole role_;
  absl::flat_hash_map<std::string, Peer> peers_;
  Streams streams_;
  ClientStreams<wire::PrefillRequest, wire::PrefillReply> calls_;
  KvReceiver receiver_;
  LinkSeries link_series_{node_->context().registry};
};

}  // namespace

absl::StatusOr<std::unique_ptr<DecodeServer>> DecodeServer::Start(const NodeOptions& options,
                                                                  TransportChoice transport) {
  ASSIGN_OR_RETURN(const auto speculation, ResolveForDecode(options.speculative_config));
  ASSIGN_OR_RETURN(const std::optional<Gpu> gpu, ChooseGpu(options));
  RETURN_IF_ERROR(CheckTransport(transport, gpu.has_value(), options.engine.ranks.size()));
  ASSIGN_OR_RETURN(auto node, Node::Open(options, wire::ROLE_DECODE, speculation, gpu,
                                         LinkDeviceBytes(transport)));
  LinkOptions link{transport,
                   node->fingerprint(),
                   gpu ? gpu->uuid : "",
                   std::bind_front(&NodeMetrics::CountTransfer, &node->metrics()),
                   node->drafter_name(),
                   {options.engine.ranks, node->whole_kv(), node->rank_sockets()}};
  auto driver = std::make_unique<Driver>(std::move(node), std::move(link), options.stream_interval,
                                         speculation.num_speculative_tokens);
  RETURN_IF_ERROR(driver->Serve());
  return driver;
}

}  // namespace baton
