// In place of LinkWorkers: a node's wires and its copy thread. Pieces go through staging slots and
// a bulk stream or, over IPC, straight from the sender's pool. A copy touches its blocks at the
// last moment before it is reported.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvtransfer/link_actions.h"
#include "kvtransfer/link_terms.h"
#include "tests/simulator/block_audit.h"
#include "tests/simulator/program.h"

namespace baton::sim {

handoff::LinkTerms TermsOf(const Scenario& scenario, const NodeSpec& spec);

class Wires {
 public:
  // As LinkWorkers'.
  struct Handlers {
    std::function<void(LinkEpoch, const handoff::WireEvent&)> on_wire;
    std::function<void(TransferId, const TransferResult&)> on_done;
  };

  // The sending end is the server.
  Wires(Program& node, Port::Side side, Runner& pool, BlockAudit& audit, Handlers handlers);

  void Perform(handoff::Action action);

 private:
  struct Wire {
    std::vector<std::string> slots;
    std::optional<StreamId> bulk;
    const Runner* peer_pool = nullptr;
    std::deque<handoff::MovePiece> moves;  // Asked for, and not done yet.
    std::deque<std::string> arrived;
    bool up = false;
    bool broken = false;   // The bulk stream has ended, which only a move finds out.
    bool stopped = false;  // It has failed or is closing.
  };

  void Open(const handoff::OpenWire& open);
  void Copy(handoff::CopyPiece piece);
  void CopyNow(const handoff::CopyPiece& piece);
  void Close(LinkEpoch epoch);

  void OnChunk(StreamId stream, wire::BulkChunk& chunk);
  void OnBulkEnd(StreamId stream);
  void Send(StreamId stream, std::string bytes);
  // Does the moves that can be done.
  void Pump(LinkEpoch epoch);
  void Break(LinkEpoch epoch, std::string_view cause);

  void OnCopyThread(Task task);
  void Report(LinkEpoch epoch, handoff::WireEvent event);

  Program& node_;
  const bool sends_;
  Runner& pool_;
  BlockAudit& audit_;
  const Handlers handlers_;
  Lane copy_thread_;
  std::map<LinkEpoch, Wire> wires_;
  // A stream's first chunk is the receiver's epoch, and the answer is the trial.
  Streams<wire::BulkChunk, wire::BulkChunk> bulk_;
};

}  // namespace baton::sim
