#include "kvtransfer/kv_receiver.h"

#include <chrono>
#include <random>
#include <set>
#include <utility>

#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "kvtransfer/grpc_transport.h"
#include "kvtransfer/link_workers.h"
#include "kvtransfer/receiver_protocol.h"

namespace baton {
namespace {

using std::chrono::steady_clock;

uint64_t RandomSeed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace

class KvReceiver::Driver {
 public:
  Driver(EventLoop& loop, KvStore& store, LinkOptions options, Handlers handlers)
      : loop_(loop),
        on_linked_(std::move(handlers.on_linked)),
        on_link_(std::move(handlers.on_link)),
        terms_(handoff::LinkTerms::Of(store, std::move(options))),
        streams_(loop, {.on_message =
                            [this](StreamId stream, const wire::LinkMessage& message) {
                              Run(protocol_.OnMessage(stream, message, steady_clock::now()));
                            },
                        .on_end =
                            [this](StreamId stream, const absl::Status& status) {
                              Run(protocol_.OnStreamEnd(stream, status, steady_clock::now()));
                            }}),
        workers_(loop, store, terms_, {0, Direction::kReceive, handoff::NewGrpcReceivingEnd},
                 {.on_wire =
                      [this](LinkEpoch epoch, const handoff::WireEvent& event) {
                        Run(protocol_.OnWire(epoch, event, steady_clock::now()));
                      },
                  .on_done = std::move(handlers.on_done)}) {
    loop.Repeat(handoff::kTickPeriod, [this] { Run(protocol_.Tick(steady_clock::now())); });
  }

  handoff::ReceiverProtocol& protocol() { return protocol_; }

  void Cancel(TransferId id) {
    newly_linked_.erase(id);
    Run(protocol_.Cancel(id, steady_clock::now()));
  }

  void Run(handoff::Actions actions) {
    for (handoff::Action& action : actions) {
      if (const auto* call = std::get_if<handoff::Call>(&action)) {
        Open(*call);
      } else if (auto* write = std::get_if<handoff::Write>(&action)) {
        streams_.Write(write->stream, std::move(write->message));
      } else if (const auto* hang_up = std::get_if<handoff::HangUp>(&action)) {
        streams_.Cancel(hang_up->stream);
      } else if (const auto* linked = std::get_if<handoff::Linked>(&action)) {
        Notify(*linked);
      } else if (const auto* change = std::get_if<handoff::LinkChanged>(&action)) {
        if (on_link_) loop_.Post([this, news = *change] { on_link_(news.address, news.status); });
      } else {
        workers_.Perform(std::move(action));
      }
    }
  }

 private:
  // Each link has a new channel, so none inherits gRPC's back-off from a peer that was down.
  void Open(const handoff::Call& call) {
    const auto stub = wire::Link::NewStub(Dial(call.address));
    streams_.Open(call.stream,
                  [&](auto* context, auto* reactor) { stub->async()->Control(context, reactor); });
  }

  void Notify(handoff::Linked linked) {
    newly_linked_.insert(linked.id);
    loop_.Post([this, linked] {
      if (newly_linked_.erase(linked.id) != 0) on_linked_(linked.id, linked.epoch);
    });
  }

  EventLoop& loop_;
  const std::function<void(TransferId, LinkEpoch)> on_linked_;
  const std::function<void(const std::string&, const absl::Status&)> on_link_;
  std::set<TransferId> newly_linked_;  // Their on_linked is posted, and a cancel takes it back.
  const handoff::LinkTerms terms_;
  handoff::ReceiverProtocol protocol_{terms_, RandomSeed()};
  ClientStreams<wire::LinkMessage, wire::LinkMessage> streams_;
  handoff::LinkWorkers workers_;
};

KvReceiver::KvReceiver(EventLoop& loop, KvStore& store, LinkOptions options, Handlers handlers)
    : driver_(std::make_unique<Driver>(loop, store, std::move(options), std::move(handlers))) {}

KvReceiver::~KvReceiver() = default;

void KvReceiver::Meet(const std::string& address) {
  driver_->Run(driver_->protocol().Meet(address, steady_clock::now()));
}

void KvReceiver::Expect(TransferId id, const std::string& address, std::vector<BlockId> blocks) {
  driver_->Run(driver_->protocol().Expect(id, address, std::move(blocks), steady_clock::now()));
}

void KvReceiver::Cancel(TransferId id) { driver_->Cancel(id); }

std::vector<LinkStats> KvReceiver::Links() const { return driver_->protocol().Links(); }

}  // namespace baton
