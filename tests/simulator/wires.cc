#include "tests/simulator/wires.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_join.h"
#include "base/overloaded.h"

namespace baton::sim {
namespace {

// The protocols ask only whether a node has IPC. The calls are made by the carriers, which Wires
// replaces.
class UncalledIpc final : public Ipc {
  absl::StatusOr<std::string> Export(const std::byte* /*allocation*/) override {
    LOG(FATAL) << "a protocol class exports a pool";
  }
  absl::StatusOr<std::unique_ptr<IpcMapping>> Map(const std::string& /*handle*/) override {
    LOG(FATAL) << "a protocol class maps a pool";
  }
};

}  // namespace

handoff::LinkTerms TermsOf(const Scenario& scenario, const NodeSpec& spec) {
  static UncalledIpc ipc;
  return {spec.shape,
          {.fingerprint = FingerprintOf(spec.variant),
           .gpu_uuid = spec.on_shared_gpu ? "shared" : "",
           .drafter = std::string(MethodName(spec.speculation.method)),
           .limits = scenario.link,
           .nccl = nullptr,
           .ipc = &ipc}};
}

Wires::Wires(Program& node, Port::Side side, Runner& pool, BlockAudit& audit, Handlers handlers)
    : node_(node),
      sends_(side == Port::kServer),
      pool_(pool),
      audit_(audit),
      handlers_(std::move(handlers)),
      bulk_(node.env().network, node, "Bulk", side, std::bind_front(&Wires::OnChunk, this),
            [this](StreamId stream, const absl::Status&) { OnBulkEnd(stream); }) {}

void Wires::Perform(handoff::Action action) {
  std::visit(Overloaded{
                 [&](const handoff::OpenWire& open) { Open(open); },
                 [&](handoff::CopyPiece& piece) { Copy(std::move(piece)); },
                 [&](const handoff::MovePiece& piece) {
                   wires_.at(piece.epoch).moves.push_back(piece);
                   node_.After(node_.world().Delay(100us), [this, piece] { Pump(piece.epoch); });
                 },
                 [&](const handoff::CloseWire& close) { Close(close.epoch); },
                 [&](const handoff::Done& done) {
                   node_.Post([this, done] {
                     node_.Trace("has the fence of transfer ", done.id, " ",
                                 done.result.status.message());
                     handlers_.on_done(done.id, done.result);
                   });
                 },
                 [&](const handoff::Crossed& crossed) {
                   node_.env().Reach(crossed.transport == "ipc" ? "IPC pieces" : "staged pieces");
                 },
                 [&](const handoff::Log& log) { node_.Trace("logs: ", log.text); },
                 [&](const handoff::EndProcess& end) { node_.Fail(end.reason); },
                 [](const auto&) { LOG(FATAL) << "an action for the driver"; },
             },
             action);
}

void Wires::Open(const handoff::OpenWire& open) {
  Environment& env = node_.env();
  Wire& wire = wires_[open.epoch];
  if (open.transport != wire::TRANSPORT_KIND_IPC) {
    wire.slots.resize(env.scenario.link.slots);
    Report(open.epoch, handoff::WirePrepared{});
    if (sends_) return;
    wire.bulk = open.epoch;
    bulk_.Open(open.epoch, env.network.Dial(open.address));
    return Send(open.epoch, absl::StrCat(open.epoch));
  }
  if (env.random().OneIn(20)) return Break(open.epoch, "the pool cannot be shared");
  std::string handle;
  if (sends_) {
    handle = absl::StrCat(env.shared_pools.size());
    env.shared_pools.push_back(&pool_);
  } else {
    wire.peer_pool = env.shared_pools.at(std::stoi(open.rendezvous));
  }
  Report(open.epoch, handoff::WirePrepared{handle});
  Report(open.epoch, handoff::WireUp{});
}

void Wires::Copy(handoff::CopyPiece piece) {
  audit_.CountCopy(piece.region.blocks, 1);
  audit_.CountCopy(piece.zeroed.blocks, 1);
  OnCopyThread([this, piece = std::move(piece)] {
    if (node_.env().plant != Plant::kStaleBlock || !node_.env().random().OneIn(100)) CopyNow(piece);
    audit_.CountCopy(piece.region.blocks, -1);
    audit_.CountCopy(piece.zeroed.blocks, -1);
    Report(piece.epoch, handoff::PieceCopied{piece.sequence, absl::OkStatus()});
  });
}

void Wires::CopyNow(const handoff::CopyPiece& piece) {
  const KvRegion& region = piece.region;
  if (node_.world().tracing()) {
    node_.Trace("copies piece ", piece.sequence, ": ", region.num_layers, " layers from ",
                region.first_layer, " of blocks ", absl::StrJoin(region.blocks, " "));
  }
  Wire& wire = wires_.at(piece.epoch);
  if (sends_) {
    wire.slots.at(piece.slot) = pool_.Pack(region);
  } else if (wire.peer_pool != nullptr) {
    pool_.Unpack(region,
                 wire.peer_pool->Pack({region.first_layer, region.num_layers, piece.sources}));
  } else {
    pool_.Unpack(region, wire.slots.at(piece.slot));
  }
  if (piece.zeroed.blocks.empty()) return;
  node_.env().Reach("pieces without their draft layers");
  pool_.Unpack(piece.zeroed, std::string(pool_.Pack(piece.zeroed).size(), '\0'));
}

void Wires::Close(LinkEpoch epoch) {
  Wire& wire = wires_.at(epoch);
  wire.stopped = true;
  if (wire.bulk) bulk_.Close(*wire.bulk);
  OnCopyThread([this, epoch] {
    wires_.erase(epoch);
    Report(epoch, handoff::WireClosed{});
  });
}

void Wires::OnChunk(StreamId stream, wire::BulkChunk& chunk) {
  const LinkEpoch epoch = sends_ ? std::stoull(chunk.data()) : stream;
  const auto it = wires_.find(epoch);
  if (it == wires_.end() || it->second.stopped) {
    bulk_.Close(stream);
  } else if (std::exchange(it->second.up, true)) {
    it->second.arrived.push_back(std::move(*chunk.mutable_data()));
    Pump(epoch);
  } else {
    it->second.bulk = stream;
    if (sends_) Send(stream, "trial");
    Report(epoch, handoff::WireUp{1e9});
  }
}

void Wires::OnBulkEnd(StreamId stream) {
  for (auto& [epoch, wire] : wires_) {
    if (wire.bulk != stream) continue;
    wire.broken = true;
    Pump(epoch);
  }
}

void Wires::Send(StreamId stream, std::string bytes) {
  wire::BulkChunk chunk;
  chunk.set_data(std::move(bytes));
  bulk_.Write(stream, std::move(chunk));
}

void Wires::Pump(LinkEpoch epoch) {
  const auto it = wires_.find(epoch);
  if (it == wires_.end() || it->second.stopped) return;
  Wire& wire = it->second;
  while (!wire.moves.empty() && (sends_ ? wire.up && !wire.broken : !wire.arrived.empty())) {
    const handoff::MovePiece move = wire.moves.front();
    wire.moves.pop_front();
    std::string& slot = wire.slots.at(move.slot);
    if (sends_) {
      slot.resize(move.bytes);
      Send(*wire.bulk, slot);
    } else {
      slot = std::move(wire.arrived.front());
      wire.arrived.pop_front();
      if (slot.size() != move.bytes) node_.Fail("a receive is not the size of its send");
    }
    Report(epoch, handoff::PieceMoved{move.sequence});
  }
  if (wire.broken && (!wire.up || !wire.moves.empty())) Break(epoch, "the bulk stream broke");
}

void Wires::Break(LinkEpoch epoch, std::string_view cause) {
  wires_.at(epoch).stopped = true;
  Report(epoch, handoff::WireFailed{absl::UnavailableError(cause)});
}

void Wires::OnCopyThread(Task task) {
  World& world = node_.world();
  const Duration delay = world.Delay(node_.env().scenario.step / 8);
  world.At(copy_thread_.NoEarlierThan(world.now() + delay), &node_, std::move(task));
}

void Wires::Report(LinkEpoch epoch, handoff::WireEvent event) {
  node_.Post([this, epoch, event = std::move(event)] { handlers_.on_wire(epoch, event); });
}

}  // namespace baton::sim
