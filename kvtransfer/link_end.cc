#include "kvtransfer/link_end.h"

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "base/overloaded.h"
#include "base/status.h"
#include "kvtransfer/transfer_plan.h"

namespace baton::handoff {
namespace {

absl::Status Overdue(std::string_view what, Duration limit) {
  return absl::DeadlineExceededError(absl::StrCat(what, " ", ToSeconds(limit), " s"));
}

}  // namespace

LinkEnd::LinkEnd(const LinkTerms& terms, std::string name, LinkEpoch epoch, StreamId stream,
                 Deadline now)
    : terms_(terms),
      name_(std::move(name)),
      epoch_(epoch),
      stream_(stream),
      started_(now),
      heard_(now),
      last_heartbeat_(now) {}

void LinkEnd::OnMessage(const wire::LinkMessage& message, Turn& turn) {
  if (!error_.ok()) return;
  heard_ = turn.now;
  if (message.has_heartbeat()) return;
  if (const absl::Status status = Read(message, turn); !status.ok()) Abort(status, turn);
  Proceed(turn);
}

void LinkEnd::OnWire(const WireEvent& event, Turn& turn) {
  std::visit(
      Overloaded{
          [&](const WirePrepared& prepared) {
            if (error_.ok()) OnPrepared(prepared.rendezvous, turn);
          },
          [&](const WireFailed& failed) {
            Abort(absl::AbortedError(absl::StrCat("the ", TransportName(transport_),
                                                  " transport failed: ", failed.status.message())),
                  turn);
          },
          [&](const WireClosed&) { wire_open_ = false; },
          [&](const auto& progress) { Handle(progress, turn); },
      },
      event);
  Proceed(turn);
}

void LinkEnd::Proceed(Turn& turn) {
  while (!pieces_.empty() && pieces_.front().stage == Stage::kDone) pieces_.pop_front();
  if (came_up_ && error_.ok()) FillSlots(turn);
}

void LinkEnd::Handle(const WireUp& up, Turn& turn) {
  if (!error_.ok() || std::exchange(came_up_, true)) return;
  stats_ = {.transport = std::string(TransportName(transport_)),
            .trial_bytes_per_second = up.trial_bytes_per_second};
  std::string text = absl::StrCat(name_, " is up over ", TransportName(transport_));
  if (up.trial_bytes_per_second > 0) {
    absl::StrAppendFormat(&text, "; a trial ran at %.2f GB/s", up.trial_bytes_per_second / 1e9);
  }
  turn.actions.emplace_back(Log{absl::LogSeverity::kInfo, std::move(text)});
}

void LinkEnd::Handle(const PieceCopied& copied, Turn& turn) {
  Piece* piece = Find(copied.sequence, Stage::kCopying);
  if (piece == nullptr) return;
  piece->stage = Stage::kDone;
  if (!copied.status.ok()) Abort(Annotate(copied.status, "copying a piece failed"), turn);
  if (error_.ok()) OnCopied(*piece, turn);
  if (piece->owner) ReportIfFenced(*piece->owner, turn);
}

void LinkEnd::Handle(const PieceMoved& moved, Turn& turn) {
  Piece* piece = Find(moved.sequence, Stage::kMoving);
  if (piece == nullptr || !error_.ok()) return;
  MarkCrossed(*piece, turn);
  OnMoved(*piece, turn);
}

void LinkEnd::Tick(Turn& turn) {
  const LinkLimits& limits = terms_.limits();
  if (!error_.ok()) {
    if (gone() || turn.now - aborted_ < limits.close) return;
    turn.actions.emplace_back(
        EndProcess{absl::StrCat("a copy or the transport is stuck ", ToSeconds(limits.close),
                                " s after ", error_.message())});
  } else if (const absl::Status status = CheckDeadlines(turn.now); !status.ok()) {
    Abort(status, turn);
  } else if (turn.now - last_heartbeat_ >= limits.heartbeat) {
    last_heartbeat_ = turn.now;
    wire::LinkMessage message;
    message.mutable_heartbeat();
    Tell(std::move(message), turn);
  }
}

absl::Status LinkEnd::CheckDeadlines(Deadline now) const {
  const LinkLimits& limits = terms_.limits();
  if (now - heard_ >= limits.silence) return Overdue("the peer was silent for", limits.silence);
  if (!came_up_ && now - started_ >= limits.set_up) {
    return Overdue("set-up took more than", limits.set_up);
  }
  if (!pieces_.empty() && now >= pieces_.front().due) {
    return Overdue("a piece was stuck for", limits.piece);
  }
  return absl::OkStatus();
}

void LinkEnd::Abort(const absl::Status& reason, Turn& turn) {
  if (!error_.ok()) return;
  error_ = Annotate(reason, absl::StrCat(name_, " failed"));
  aborted_ = turn.now;
  turn.actions.emplace_back(HangUp{stream_, reason});
  if (wire_open_) turn.actions.emplace_back(CloseWire{epoch_});
  for (auto it = transfers_.begin(); it != transfers_.end();) {
    const TransferId id = it->first;
    EndTransfer(id, error_, turn);
    it = transfers_.upper_bound(id);
  }
}

void LinkEnd::Open(const wire::Welcome& welcome, Direction direction, const RankLayout& peer,
                   const std::string& address, Turn& turn) {
  transport_ = welcome.transport();
  carried_ = terms_.Carried(welcome.with_draft_layers());
  piece_bytes_ = terms_.PieceBytes(welcome);
  wire_open_ = true;
  const RankLayout& from = direction == Direction::kSend ? terms_.layout() : peer;
  const RankLayout& to = direction == Direction::kSend ? peer : terms_.layout();
  if (transport_ == wire::TRANSPORT_KIND_NCCL) {
    nccl_lanes_ = MostLanes(PlanLanes(carried_, from, to), direction);
  }
  turn.actions.emplace_back(OpenWire{epoch_, transport_, carried_, piece_bytes(), address,
                                     welcome.rendezvous(), from, to});
}

void LinkEnd::Tell(wire::LinkMessage message, Turn& turn) const {
  turn.actions.emplace_back(Write{stream_, std::move(message)});
}

void LinkEnd::AddTransfer(TransferId id, std::vector<BlockId> blocks, Turn& turn) {
  const bool empty = blocks.empty();
  CHECK(transfers_.emplace(id, Transfer{.blocks = std::move(blocks)}).second);
  if (empty) EndTransfer(id, absl::OkStatus(), turn);
}

void LinkEnd::EndTransfer(TransferId id, const absl::Status& verdict, Turn& turn) {
  const auto it = transfers_.find(id);
  if (it == transfers_.end() || it->second.verdict) return;
  it->second.verdict = verdict;
  OnEnding(id, verdict, turn);
  ReportIfFenced(id, turn);
}

void LinkEnd::ReportIfFenced(TransferId id, Turn& turn) {
  const Transfer& transfer = transfers_.at(id);
  if (!transfer.verdict) return;
  bool fenced = true;
  for (Piece& piece : pieces_) {
    if (piece.owner != id) continue;
    if (piece.stage == Stage::kCopying) {
      fenced = false;
    } else {
      piece.owner.reset();
    }
  }
  if (!fenced) return;
  turn.actions.emplace_back(
      Done{id,
           {*transfer.verdict, std::string(TransportName(transport_)), transfer.bytes,
            ToSeconds(turn.now - transfer.first_piece.value_or(turn.now)),
            transfer.verdict->ok() && ZeroesDraftLayers()}});
  transfers_.erase(id);
}

LinkEnd::Piece& LinkEnd::AddPiece(wire::Announcement header, std::optional<TransferId> owner,
                                  Turn& turn) {
  ++next_sequence_;
  if (uncrossed_ == 0) busy_from_ = turn.now;
  ++uncrossed_;
  if (owner && !transfers_.at(*owner).first_piece) transfers_.at(*owner).first_piece = turn.now;
  return pieces_.emplace_back(std::move(header), owner, turn.now + terms_.limits().piece);
}

std::vector<BlockId> LinkEnd::BlocksOf(const Piece& piece) const {
  const auto first = transfers_.at(*piece.owner).blocks.begin() + piece.header.first_block();
  return {first, first + piece.header.num_blocks()};
}

void LinkEnd::StartCopy(Piece& piece, Turn& turn) {
  piece.stage = Stage::kCopying;
  const wire::Announcement& header = piece.header;
  CopyPiece copy{.epoch = epoch_,
                 .sequence = header.sequence(),
                 .slot = SlotOf(piece),
                 .region = {header.first_layer(), header.num_layers(), BlocksOf(piece)},
                 .sources = {header.sources().begin(), header.sources().end()}};
  // Each block has exactly one piece in layer 0, whose fence and deadline then cover the zeros.
  if (header.first_layer() == 0 && ZeroesDraftLayers()) {
    copy.zeroed = {terms_.shape.target_layers(), terms_.shape.draft_layers, copy.region.blocks};
  }
  turn.actions.emplace_back(std::move(copy));
}

void LinkEnd::StartMove(Piece& piece, Turn& turn) {
  piece.stage = Stage::kMoving;
  const wire::Announcement& header = piece.header;
  turn.actions.emplace_back(MovePiece{epoch_, header.sequence(), SlotOf(piece), header.bytes(),
                                      header.first_layer(), header.num_layers(),
                                      header.num_blocks()});
}

void LinkEnd::MarkCrossed(Piece& piece, Turn& turn) {
  piece.stage = Stage::kDone;
  --uncrossed_;
  stats_.bytes += static_cast<int64_t>(piece.header.bytes());
  stats_.busy_seconds += ToSeconds(turn.now - std::exchange(busy_from_, turn.now));
  turn.actions.emplace_back(
      Crossed{TransportName(transport_), static_cast<int64_t>(piece.header.bytes())});
}

void LinkEnd::Deliver(Piece& piece, Turn& turn) {
  if (!piece.owner) return;
  Transfer& transfer = transfers_.at(*piece.owner);
  transfer.bytes += piece.header.bytes();
  if (transfer.bytes == transfer.blocks.size() * carried_.BlockBytes()) {
    EndTransfer(*piece.owner, absl::OkStatus(), turn);
  }
}

LinkEnd::Piece* LinkEnd::Find(uint64_t sequence, Stage stage) {
  const auto it = std::ranges::find_if(pieces_, [&](const Piece& piece) {
    return piece.header.sequence() == sequence && piece.stage == stage;
  });
  return it == pieces_.end() ? nullptr : &*it;
}

int LinkEnd::SlotOf(const Piece& piece) const {
  return static_cast<int>(piece.header.sequence() % terms_.limits().slots);
}

}  // namespace baton::handoff
