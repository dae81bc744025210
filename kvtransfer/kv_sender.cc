#include "kvtransfer/kv_sender.h"

#include <chrono>
#include <utility>

#include "base/grpc_streams.h"
#include "kvtransfer/grpc_transport.h"
#include "kvtransfer/link_workers.h"
#include "kvtransfer/sender_protocol.h"

namespace baton {

using std::chrono::steady_clock;

class KvSender::Driver final : public wire::Link::CallbackService {
 public:
  Driver(EventLoop& loop, KvStore& store, LinkOptions options, Handlers handlers)
      : terms_(handoff::LinkTerms::Of(store, std::move(options))),
        streams_(loop, {.on_message =
                            [this](StreamId stream, const wire::LinkMessage& message) {
                              Run(protocol_.OnMessage(stream, message, steady_clock::now()));
                            },
                        .on_end =
                            [this](StreamId stream) {
                              Run(protocol_.OnStreamEnd(stream, steady_clock::now()));
                            }}),
        workers_(loop, store, terms_,
                 {0, Direction::kSend,
                  [this](const handoff::LaneName& name) { return bulk_.New(name, /*port=*/0); }},
                 {.on_wire =
                      [this](LinkEpoch epoch, const handoff::WireEvent& event) {
                        Run(protocol_.OnWire(epoch, event, steady_clock::now()));
                      },
                  .on_done = std::move(handlers.on_done)}) {
    loop.Repeat(handoff::kTickPeriod, [this] { Run(protocol_.Tick(steady_clock::now())); });
  }

  handoff::SenderProtocol& protocol() { return protocol_; }

  void Run(handoff::Actions actions) {
    for (handoff::Action& action : actions) {
      if (auto* write = std::get_if<handoff::Write>(&action)) {
        streams_.Write(write->stream, std::move(write->message));
      } else if (const auto* hang_up = std::get_if<handoff::HangUp>(&action)) {
        streams_.Finish(hang_up->stream, hang_up->reason);
      } else {
        workers_.Perform(std::move(action));
      }
    }
  }

  grpc::ServerBidiReactor<wire::LinkMessage, wire::LinkMessage>* Control(
      grpc::CallbackServerContext* /*context*/) override {
    return streams_.Accept();
  }

  grpc::ServerWriteReactor<wire::BulkChunk>* Bulk(grpc::CallbackServerContext* context,
                                                  const wire::BulkRequest* request) override {
    return bulk_.Accept(*context, *request);
  }

 private:
  const handoff::LinkTerms terms_;
  handoff::SenderProtocol protocol_{terms_};
  ServerStreams<wire::LinkMessage, wire::LinkMessage> streams_;
  handoff::GrpcSendingEnds bulk_;
  handoff::LinkWorkers workers_;
};

KvSender::KvSender(EventLoop& loop, KvStore& store, LinkOptions options, Handlers handlers)
    : driver_(std::make_unique<Driver>(loop, store, std::move(options), std::move(handlers))) {}

KvSender::~KvSender() = default;

grpc::Service* KvSender::service() { return driver_.get(); }

void KvSender::Begin(TransferId id, LinkEpoch link, TransferId peer_id,
                     std::vector<BlockId> blocks) {
  driver_->Run(
      driver_->protocol().Begin(id, link, peer_id, std::move(blocks), steady_clock::now()));
}

void KvSender::MarkReady(TransferId id, int blocks, int layers) {
  driver_->Run(driver_->protocol().MarkReady(id, blocks, layers, steady_clock::now()));
}

void KvSender::Cancel(TransferId id) {
  driver_->Run(driver_->protocol().Cancel(id, steady_clock::now()));
}

void KvSender::Close() { driver_->Run(driver_->protocol().Close(steady_clock::now())); }

bool KvSender::closed() const { return driver_->protocol().closed(); }

}  // namespace baton
