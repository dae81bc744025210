#include "kvtransfer/kv_rank.h"

#include <optional>

#include "base/grpc_setup.h"
#include "base/status.h"
#include "kvtransfer/grpc_transport.h"
#include "kvtransfer/local_wires.h"
#include "kvtransfer/rank_messages.h"
#include "kvtransfer/rank_socket.h"

namespace baton {
namespace {

class Driver final : public KvRank, public wire::Link::CallbackService {
 public:
  Driver(KvStore& store, const Options& options)
      : terms_{options.whole_kv, {.limits = options.limits, .nccl = options.nccl}},
        wires_(loop_, store, terms_, RoleOf(options),
               [this, rank = options.rank](LinkEpoch epoch, const handoff::WireEvent& event) {
                 socket_->Send(handoff::EncodeEvent(epoch, event, rank));
               }) {}

  ~Driver() override { loop_.Stop(); }

  absl::Status Serve(const Options& options) {
    if (options.sends) {
      ASSIGN_OR_RETURN(server_, GrpcServer::Start(options.host, /*port=*/0, {this}));
    }
    handoff::RankSocket::Handlers handlers{
        .on_message =
            [this](const std::string& bytes) {
              wires_.Perform(handoff::DecodeAction(bytes, terms_));
            },
        .on_end = [this] { wires_.CloseAll(); }};
    loop_.RunAndWait([&] { socket_.emplace(loop_, options.socket, handlers); });
    return absl::OkStatus();
  }

 private:
  handoff::RankRole RoleOf(const Options& options) {
    if (!options.sends) return {options.rank, Direction::kReceive, handoff::NewGrpcReceivingEnd};
    return {options.rank, Direction::kSend,
            [this](const handoff::LaneName& name) { return bulk_.New(name, server_->port()); }};
  }

  grpc::ServerWriteReactor<wire::BulkChunk>* Bulk(grpc::CallbackServerContext* context,
                                                  const wire::BulkRequest* request) override {
    return bulk_.Accept(*context, *request);
  }

  const handoff::LinkTerms terms_;
  EventLoop loop_{"kv-rank"};
  // Its end is a fence for the first rank, so it outlives the wires.
  std::optional<handoff::RankSocket> socket_;
  handoff::GrpcSendingEnds bulk_;
  handoff::LocalWires wires_;
  std::unique_ptr<GrpcServer> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<KvRank>> KvRank::Start(KvStore& store, const Options& options) {
  auto driver = std::make_unique<Driver>(store, options);
  RETURN_IF_ERROR(driver->Serve(options));
  return driver;
}

}  // namespace baton
