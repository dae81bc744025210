#include "kvtransfer/link_workers.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "base/overloaded.h"
#include "kvtransfer/ipc_carrier.h"
#include "kvtransfer/nccl_transport.h"
#include "kvtransfer/staged_carrier.h"

namespace baton::handoff {

LinkWorkers::LinkWorkers(EventLoop& loop, KvStore& store, const LinkTerms& terms,
                         Direction direction, NewTransport new_grpc_transport, Handlers handlers)
    : loop_(loop),
      direction_(direction),
      new_grpc_transport_(std::move(new_grpc_transport)),
      handlers_(std::move(handlers)),
      site_{terms, store, copy_thread_} {}

// All at once: freeing one wire's device memory can wait for another's NCCL kernel.
LinkWorkers::~LinkWorkers() {
  for (auto& [epoch, wire] : wires_) wire.Close();
}

void LinkWorkers::Perform(Action action) {
  std::visit(Overloaded{
                 [&](OpenWire& open) { Open(open); },
                 [&](CopyPiece& piece) { wires_.at(piece.epoch).Copy(std::move(piece)); },
                 [&](MovePiece& piece) { wires_.at(piece.epoch).Move(piece); },
                 [&](CloseWire& close) { wires_.at(close.epoch).Close(); },
                 [&](Done& done) {
                   loop_.Post([this, done] { handlers_.on_done(done.id, done.result); });
                 },
                 [&](Crossed& crossed) {
                   const auto& on_bytes = site_.terms.options.on_bytes;
                   if (on_bytes) on_bytes(crossed.transport, crossed.bytes);
                 },
                 // The text may quote a peer.
                 [](Log& log) { LOG(LEVEL(log.severity)) << absl::Utf8SafeCEscape(log.text); },
                 [](EndProcess& end) { LOG(QFATAL) << absl::Utf8SafeCEscape(end.reason); },
                 [](auto&) { LOG(FATAL) << "an action for the driver"; },
             },
             action);
}

std::unique_ptr<Carrier> LinkWorkers::NewCarrier(const OpenWire& open) const {
  const LinkOptions& options = site_.terms.options;
  if (open.transport == wire::TRANSPORT_KIND_IPC) {
    return direction_ == Direction::kSend
               ? NewIpcSendingEnd(*options.ipc, site_.store)
               : NewIpcReceivingEnd(*options.ipc, site_.store, open, options.limits.slot_bytes);
  }
  return NewStagedCarrier(site_.store, direction_, options.limits.slots, open.piece_bytes,
                          open.transport == wire::TRANSPORT_KIND_NCCL
                              ? NewNcclTransport(*options.nccl, direction_, open.rendezvous)
                              : new_grpc_transport_(open));
}

void LinkWorkers::Open(const OpenWire& open) {
  auto report = [this, epoch = open.epoch](WireEvent event) {
    loop_.Post([this, epoch, event = std::move(event)] {
      if (std::holds_alternative<WireClosed>(event)) wires_.erase(epoch);
      handlers_.on_wire(epoch, event);
    });
  };
  wires_.try_emplace(open.epoch, site_, NewCarrier(open), std::move(report));
}

}  // namespace baton::handoff
