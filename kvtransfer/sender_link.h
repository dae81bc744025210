// The prefill node's end of one link. It packs a piece into each free slot, taking its transfers
// in turn, announces the piece once packed, and sends it once accepted. Over IPC it announces where
// the piece lies instead, and confirms the receiver's copy if it still holds the blocks.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "kvtransfer/link_end.h"
#include "kvtransfer/piece_planner.h"

namespace baton::handoff {

class SenderLink final : public LinkEnd {
 public:
  // `welcome` still lacks its rendezvous.
  SenderLink(const LinkTerms& terms, const wire::Hello& hello, StreamId stream,
             const wire::Welcome& welcome, Turn& turn);

  // Not on an aborted link.
  void Begin(TransferId id, TransferId peer_id, std::vector<BlockId> blocks, Turn& turn);
  void MarkReady(TransferId id, int blocks, int layers, Turn& turn);
  void SayGoodbye(Turn& turn);

 private:
  struct Outgoing {
    TransferId id;
    TransferId peer_id;
    int blocks;
    PiecePlanner planner;
  };

  absl::Status Read(const wire::LinkMessage& message, Turn& turn) override;
  void OnPrepared(const std::string& rendezvous, Turn& turn) override;
  void OnCopied(Piece& piece, Turn& turn) override { Announce(piece, turn); }
  void OnMoved(Piece& piece, Turn& turn) override { Deliver(piece, turn); }
  void OnEnding(TransferId id, const absl::Status& verdict, Turn& turn) override;
  void FillSlots(Turn& turn) override;

  absl::Status OnAccept(const wire::Accept& accept, Turn& turn);
  absl::Status OnPeerCopied(const wire::Copied& copied, Turn& turn);
  void Announce(Piece& piece, Turn& turn);
  wire::Announcement Describe(const Outgoing& transfer, const Region& region) const;

  std::optional<wire::Welcome> welcome_;  // Until it is sent.
  std::deque<Outgoing> queue_;  // The transfers without a verdict. The front has waited longest.
};

}  // namespace baton::handoff
