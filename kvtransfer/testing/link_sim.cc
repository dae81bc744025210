#include "kvtransfer/testing/link_sim.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "base/testing.h"

namespace baton::handoff {

LinkSim::End::End(const std::string& drafter) : terms{TestShape(drafter)}, store(terms.shape) {
  terms.options.drafter = drafter;
  terms.options.limits = {
      .slots = 2, .slot_bytes = 16 << 10, .ipc_piece_bytes = 16 << 10, .min_piece_bytes = 6 << 10};
}

void LinkSim::UseGpus(const std::string& prefill_gpu, const std::string& decode_gpu) {
  prefill.terms.options.gpu_uuid = prefill_gpu;
  decode.terms.options.gpu_uuid = decode_gpu;
  prefill.terms.options.nccl = decode.terms.options.nccl = &nccl_;
  prefill.terms.options.ipc = decode.terms.options.ipc = &ipc_;
}

void LinkSim::Perform(End& end, const Actions& actions) {
  for (const Action& action : actions) {
    end.history.push_back(action);
    std::visit([&](const auto& alternative) { Handle(end, alternative); }, action);
  }
}

bool LinkSim::Step(End& end, Queue queue) {
  if (end.queues[queue].empty()) return false;
  const std::function<void()> event = std::move(end.queues[queue].front());
  end.queues[queue].pop_front();
  event();
  return true;
}

void LinkSim::Settle(std::initializer_list<const std::deque<std::function<void()>>*> held) {
  for (bool busy = true; std::exchange(busy, false);) {
    for (End* end : {&prefill, &decode}) {
      for (const Queue queue : {kWireLife, kMessages, kCopies, kMoves}) {
        if (std::ranges::count(held, &end->queues[queue]) == 0) busy |= Step(*end, queue);
      }
    }
  }
}

void LinkSim::Advance(Duration time) {
  now += time;
  Perform(prefill, sender.Tick(now));
  Perform(decode, receiver.Tick(now));
}

LinkEpoch LinkSim::Link() {
  Perform(decode, receiver.Meet(kAddress, now));
  Settle();
  return epoch();
}

void LinkSim::Start(TransferId id, const std::vector<BlockId>& blocks) {
  Perform(decode, receiver.Expect(id, kAddress, blocks, now));
  Perform(prefill, sender.Begin(id, epoch(), id, blocks, now));
  prefill.store.Fill(blocks, id);
}

void LinkSim::MarkAllReady(TransferId id) {
  Perform(prefill, sender.MarkReady(id, TestStore::kBlocks, prefill.terms.shape.num_layers(), now));
}

void LinkSim::Handle(End& end, const Write& write) {
  if (IsSender(end)) {
    decode.queues[kMessages].emplace_back([this, write = write]() mutable {
      if (tamper) tamper(write.message);
      Perform(decode, receiver.OnMessage(write.stream, write.message, now));
    });
  } else {
    prefill.queues[kMessages].emplace_back([this, write] {
      const std::vector<HangUp> ended = prefill.Past<HangUp>();
      if (std::ranges::count(ended, write.stream, &HangUp::stream) != 0) return;
      Perform(prefill, sender.OnMessage(write.stream, write.message, now));
    });
  }
}

void LinkSim::Handle(End& end, const HangUp& hang_up) {
  if (IsSender(end)) {
    decode.queues[kMessages].emplace_back([this, hang_up] {
      Perform(decode, receiver.OnStreamEnd(hang_up.stream, hang_up.reason, now));
    });
  } else {
    prefill.queues[kMessages].emplace_back(
        [this, hang_up] { Perform(prefill, sender.OnStreamEnd(hang_up.stream, now)); });
  }
}

void LinkSim::Handle(End& end, const OpenWire& open) {
  end.wires[open.epoch].slots.assign(end.terms.limits().slots,
                                     std::vector<std::byte>(open.piece_bytes));
  ReportLater(end, kWireLife, open.epoch, WirePrepared{});
  ReportLater(end, kWireLife, open.epoch, WireUp{1});
}

void LinkSim::Handle(End& end, const CopyPiece& piece) {
  ASSERT_FALSE(end.wires.at(piece.epoch).closing);
  end.queues[kCopies].emplace_back([this, &end, piece] {
    Report(end, piece.epoch, PieceCopied{piece.sequence, Copy(end, piece)});
  });
}

absl::Status LinkSim::Copy(End& end, const CopyPiece& piece) {
  std::byte* slot = end.wires.at(piece.epoch).slots.at(piece.slot).data();
  if (IsSender(end)) return end.store.Pack(piece.region, slot);
  RETURN_IF_ERROR(piece.sources.empty()
                      ? end.store.Unpack(piece.region, slot)
                      : end.store.CopyFrom({prefill.store.data(), prefill.store.layout()},
                                           piece.sources, piece.region));
  return end.store.Zero(piece.zeroed);
}

void LinkSim::Handle(End& end, const MovePiece& piece) {
  const LinkEpoch epoch = piece.epoch;
  ASSERT_FALSE(end.wires.at(epoch).closing);
  ASSERT_LE(piece.bytes, end.wires.at(epoch).slots.at(piece.slot).size());
  end.wires.at(epoch).unmatched.push_back(piece);
  if (!prefill.wires.contains(epoch) || !decode.wires.contains(epoch)) return;
  SimWire& from = prefill.wires.at(epoch);
  SimWire& to = decode.wires.at(epoch);
  if (from.closing || to.closing || from.unmatched.empty() || to.unmatched.empty()) return;
  const MovePiece send = from.unmatched.front();
  const MovePiece receive = to.unmatched.front();
  from.unmatched.pop_front();
  to.unmatched.pop_front();
  ASSERT_EQ(send.bytes, receive.bytes);
  std::copy_n(from.slots.at(send.slot).begin(), send.bytes, to.slots.at(receive.slot).begin());
  ReportLater(prefill, kMoves, epoch, PieceMoved{send.sequence});
  ReportLater(decode, kMoves, epoch, PieceMoved{receive.sequence});
}

void LinkSim::Handle(End& end, const CloseWire& close) {
  ASSERT_FALSE(std::exchange(end.wires.at(close.epoch).closing, true));
  // Like the real wire, it closes behind the copies that were asked for.
  end.queues[kCopies].emplace_back([this, &end, close] {
    end.wires.erase(close.epoch);
    ReportLater(end, kWireLife, close.epoch, WireClosed{});
  });
}

void LinkSim::Handle(End& end, const Done& done) {
  EXPECT_TRUE(end.results.emplace(done.id, done.result).second) << "transfer ended twice";
}

void LinkSim::Report(End& end, LinkEpoch epoch, const WireEvent& event) {
  for (int i = 0; i < (repeat_wire_events ? 2 : 1); ++i) {
    Perform(end,
            IsSender(end) ? sender.OnWire(epoch, event, now) : receiver.OnWire(epoch, event, now));
  }
}

void LinkSim::ReportLater(End& end, Queue queue, LinkEpoch epoch, const WireEvent& event) {
  end.queues[queue].emplace_back([this, &end, epoch, event] { Report(end, epoch, event); });
}

}  // namespace baton::handoff
