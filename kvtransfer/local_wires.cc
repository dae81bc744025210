#include "kvtransfer/local_wires.h"

#include <utility>
#include <vector>

#include "base/overloaded.h"
#include "kvtransfer/ipc_carrier.h"
#include "kvtransfer/nccl_transport.h"
#include "kvtransfer/staged_carrier.h"
#include "kvtransfer/transfer_plan.h"

namespace baton::handoff {

LocalWires::LocalWires(EventLoop& loop, KvStore& store, const LinkTerms& terms, RankRole role,
                       Report report)
    : loop_(loop),
      role_(std::move(role)),
      report_(std::move(report)),
      site_{terms, store, copy_thread_} {}

void LocalWires::Perform(const WireAction& action) {
  std::visit(Overloaded{
                 [&](const OpenWire& open) { Open(open); },
                 [&](const CopyPiece& piece) { wires_.at(piece.epoch).Copy(piece); },
                 [&](const MovePiece& piece) { wires_.at(piece.epoch).Move(piece); },
                 [&](const CloseWire& close) { wires_.at(close.epoch).Close(); },
             },
             action);
}

void LocalWires::CloseAll() {
  for (auto& [epoch, wire] : wires_) wire.Close();
}

std::unique_ptr<Carrier> LocalWires::NewCarrier(const OpenWire& open) const {
  const LinkOptions& options = site_.terms.options;
  if (open.transport == wire::TRANSPORT_KIND_IPC) {
    return role_.direction == Direction::kSend
               ? NewIpcSendingEnd(*options.ipc, site_.store)
               : NewIpcReceivingEnd(*options.ipc, site_.store, open, options.limits.slot_bytes);
  }
  // A lane that the sender has left out fails when it connects.
  wire::LaneRendezvous rendezvous;
  if (!rendezvous.ParseFromString(open.rendezvous)) rendezvous.Clear();
  const std::vector<Lane> plan = PlanLanes(open.carried, open.from, open.to);
  std::vector<CarriedLane> lanes;
  for (int number = 0; number < std::ssize(plan); ++number) {
    const Lane::End& end = plan[number].end(role_.direction);
    if (end.rank != role_.rank) continue;
    const LaneName name{open.epoch, number, open.address, (*rendezvous.mutable_lanes())[number]};
    lanes.push_back({number, end.part,
                     open.transport == wire::TRANSPORT_KIND_NCCL
                         ? NewNcclTransport(*options.nccl, role_.direction, name.rendezvous)
                         : role_.new_grpc_transport(name)});
  }
  return NewStagedCarrier(site_.store, role_.direction, options.limits.slots, open,
                          std::move(lanes));
}

void LocalWires::Open(const OpenWire& open) {
  auto report = [this, epoch = open.epoch](WireEvent event) {
    loop_.Post([this, epoch, event = std::move(event)] {
      if (std::holds_alternative<WireClosed>(event)) wires_.erase(epoch);
      report_(epoch, event);
    });
  };
  wires_.try_emplace(open.epoch, site_, NewCarrier(open), std::move(report));
}

}  // namespace baton::handoff
