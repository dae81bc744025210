// Both ends' protocols on one thread, with a clock and queues that the test advances. Slots hold
// real bytes, and sends meet receives by order alone.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "kvtransfer/receiver_protocol.h"
#include "kvtransfer/sender_protocol.h"
#include "kvtransfer/testing/ipc_double.h"
#include "kvtransfer/testing/nccl_double.h"
#include "kvtransfer/testing/test_store.h"

namespace baton::handoff {

class LinkSim {
 public:
  static constexpr char kAddress[] = "prefill:1";

  // What waits to happen at one end. Each is in order, and independent of the others.
  enum Queue : uint8_t { kMessages, kCopies, kMoves, kWireLife, kNumQueues };

  struct SimWire {
    std::vector<std::vector<std::byte>> slots;
    std::deque<MovePiece> unmatched;
    bool closing = false;
  };

  struct End {
    explicit End(const std::string& drafter);

    LinkTerms terms;
    TestStore store;
    std::array<std::deque<std::function<void()>>, kNumQueues> queues;
    std::map<LinkEpoch, SimWire> wires;
    Actions history;
    std::map<TransferId, TransferResult> results;  // A second one fails the test.

    template <typename A>
    std::vector<A> Past() const {
      std::vector<A> found;
      for (const Action& action : history) {
        if (const A* match = std::get_if<A>(&action)) found.push_back(*match);
      }
      return found;
    }
  };

  // Pieces of 16 KiB, two at a time, so that small transfers have many. The drafters are
  // TestShape()'s.
  explicit LinkSim(const std::string& prefill_drafter = "", const std::string& decode_drafter = "")
      : prefill(prefill_drafter), decode(decode_drafter) {}

  // An empty name is the CPU, where both start.
  void UseGpus(const std::string& prefill_gpu, const std::string& decode_gpu);

  // Carries out what a call to the protocol of that end has returned.
  void Perform(End& end, const Actions& actions);

  // Runs the next event of a queue, if it has one.
  bool Step(End& end, Queue queue);
  // Runs events until only the `held` queues have any.
  void Settle(std::initializer_list<const std::deque<std::function<void()>>*> held = {});
  // Moves the clock and ticks both ends.
  void Advance(Duration time);

  // Brings a link up, and returns its epoch.
  LinkEpoch Link();
  // Expects and begins a transfer on the latest link. Its contents are seeded by `id`.
  void Start(TransferId id, const std::vector<BlockId>& blocks);
  void MarkAllReady(TransferId id);
  // Of the receiver's latest call.
  LinkEpoch epoch() const { return decode.Past<Call>().back().stream; }

  // Changes the sender's messages on their way.
  std::function<void(wire::LinkMessage&)> tamper;
  // Every event of a wire is delivered twice.
  bool repeat_wire_events = false;

  Deadline now;
  End prefill;
  End decode;
  SenderProtocol sender{prefill.terms};
  ReceiverProtocol receiver{decode.terms, /*seed=*/1};

 private:
  bool IsSender(const End& end) const { return &end == &prefill; }
  void Handle(End& end, const Write& write);
  void Handle(End& end, const HangUp& hang_up);
  void Handle(End& end, const OpenWire& open);
  void Handle(End& end, const CopyPiece& piece);
  void Handle(End& end, const MovePiece& piece);
  void Handle(End& end, const CloseWire& close);
  void Handle(End& end, const Done& done);
  void Handle(End& /*end*/, const auto& /*news*/) {}
  void Report(End& end, LinkEpoch epoch, const WireEvent& event);
  void ReportLater(End& end, Queue queue, LinkEpoch epoch, const WireEvent& event);
  absl::Status Copy(End& end, const CopyPiece& piece);

  // Only so that the terms offer them.
  NcclDouble nccl_;
  IpcDouble ipc_;
};

}  // namespace baton::handoff
