// What the two ends of a link have in common: its life, its deadlines, the ring of pieces in
// flight, and the fence before each transfer's terminal event.
//
// A link is set up, is up, and is aborted, in that order, though it may skip the second. An aborted
// link starts nothing more, and is gone once its wire has closed and its copies have returned.
// Late and repeated events do nothing.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kvtransfer/link_actions.h"
#include "kvtransfer/link_terms.h"

namespace baton::handoff {

inline absl::Status TransferCancelled() {
  return absl::CancelledError("the KV transfer was cancelled");
}

class LinkEnd {
 public:
  LinkEnd(const LinkEnd&) = delete;
  LinkEnd& operator=(const LinkEnd&) = delete;
  virtual ~LinkEnd() = default;

  void OnMessage(const wire::LinkMessage& message, Turn& turn);
  void OnWire(const WireEvent& event, Turn& turn);
  void Tick(Turn& turn);
  void Cancel(TransferId id, Turn& turn) { EndTransfer(id, TransferCancelled(), turn); }
  void Abort(const absl::Status& reason, Turn& turn);

  StreamId stream() const { return stream_; }
  wire::TransportKind transport() const { return transport_; }
  // The most communicators that a rank of this node has for the link.
  int nccl_lanes() const { return nccl_lanes_; }
  bool came_up() const { return came_up_; }
  // Why the link was aborted, in words for a user. OK until then.
  const absl::Status& error() const { return error_; }
  // The peer is left out.
  const LinkStats& stats() const { return stats_; }
  bool gone() const { return !error_.ok() && !wire_open_ && transfers_.empty(); }

 protected:
  // A sender's piece is copied, waits for its accept and is moved. A receiver's waits for a slot,
  // is moved and is copied. Over IPC a sender's only waits, and a receiver's is copied and then
  // is unconfirmed.
  enum class Stage : uint8_t { kWaiting, kCopying, kMoving, kUnconfirmed, kDone };

  struct Piece {
    wire::Announcement header;
    std::optional<TransferId> owner;  // None if no transfer of this node wants it any more.
    Deadline due;
    Stage stage = Stage::kWaiting;
  };

  // `terms` outlives the link. `name` begins its messages.
  LinkEnd(const LinkTerms& terms, std::string name, LinkEpoch epoch, StreamId stream, Deadline now);

  const LinkTerms& terms() const { return terms_; }
  LinkEpoch epoch() const { return epoch_; }
  // These three hold from Open() on.
  const KvShape& carried() const { return carried_; }
  size_t piece_bytes() const { return piece_bytes_; }
  bool over_ipc() const { return transport_ == wire::TRANSPORT_KIND_IPC; }
  // In order of sequence. The first `slots` of them have staging.
  std::deque<Piece>& pieces() { return pieces_; }
  uint64_t next_sequence() const { return next_sequence_; }
  // For an aborted link.
  bool peer_was_silent() const { return aborted_ - heard_ >= terms_.limits().silence; }

  // `peer` has been checked. `address` is the sender's, at a receiver.
  void Open(const wire::Welcome& welcome, Direction direction, const RankLayout& peer,
            const std::string& address, Turn& turn);
  void Tell(wire::LinkMessage message, Turn& turn) const;

  void AddTransfer(TransferId id, std::vector<BlockId> blocks, Turn& turn);
  // Settles the transfer's result, which is reported once no copy touches its blocks.
  void EndTransfer(TransferId id, const absl::Status& verdict, Turn& turn);

  Piece& AddPiece(wire::Announcement header, std::optional<TransferId> owner, Turn& turn);
  // Null if the link has no such piece at that stage.
  Piece* Find(uint64_t sequence, Stage stage);
  // The ids in this node's pool, for a piece that has an owner.
  std::vector<BlockId> BlocksOf(const Piece& piece) const;
  void StartCopy(Piece& piece, Turn& turn);
  void StartMove(Piece& piece, Turn& turn);
  // The piece's bytes have reached the receiver. It is done, unless a copy is then started.
  void MarkCrossed(Piece& piece, Turn& turn);
  // The piece has done its job. A transfer's last one ends it.
  void Deliver(Piece& piece, Turn& turn);

 private:
  struct Transfer {
    std::vector<BlockId> blocks;
    int64_t bytes = 0;  // Delivered.
    std::optional<Deadline> first_piece;
    std::optional<absl::Status> verdict;
  };

  // The steps in which the ends differ. Only OnEnding() is called on an aborted link.
  // An error aborts the link.
  virtual absl::Status Read(const wire::LinkMessage& message, Turn& turn) = 0;
  virtual void OnPrepared(const std::string& /*rendezvous*/, Turn& /*turn*/) {}
  virtual void OnCopied(Piece& piece, Turn& turn) = 0;
  virtual void OnMoved(Piece& piece, Turn& turn) = 0;
  virtual void OnEnding(TransferId id, const absl::Status& verdict, Turn& turn) = 0;
  // Puts free slots to use.
  virtual void FillSlots(Turn& turn) = 0;
  // Whether this end has draft layers that it must fill itself.
  virtual bool ZeroesDraftLayers() const { return false; }

  void Handle(const WireUp& up, Turn& turn);
  void Handle(const PieceCopied& copied, Turn& turn);
  void Handle(const PieceMoved& moved, Turn& turn);
  // Follows every event.
  void Proceed(Turn& turn);
  int SlotOf(const Piece& piece) const;
  void ReportIfFenced(TransferId id, Turn& turn);
  absl::Status CheckDeadlines(Deadline now) const;

  const LinkTerms& terms_;
  const std::string name_;
  const LinkEpoch epoch_;
  const StreamId stream_;
  wire::TransportKind transport_ = wire::TRANSPORT_KIND_UNSPECIFIED;
  KvShape carried_;
  size_t piece_bytes_ = 0;
  int nccl_lanes_ = 0;
  bool wire_open_ = false;
  bool came_up_ = false;
  absl::Status error_;

  const Deadline started_;
  Deadline heard_;
  Deadline last_heartbeat_;
  Deadline aborted_;

  std::map<TransferId, Transfer> transfers_;
  std::deque<Piece> pieces_;
  uint64_t next_sequence_ = 0;

  LinkStats stats_;
  int uncrossed_ = 0;   // Pieces.
  Deadline busy_from_;  // While there are any, the time that `stats_` accounts for ends here.
};

}  // namespace baton::handoff
