#include "kvtransfer/receiver_link.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/status.h"
#include "kvtransfer/transfer_plan.h"

namespace baton::handoff {
namespace {

absl::Status BadPiece(std::string_view flaw) {
  return absl::InvalidArgumentError(absl::StrCat("the prefill node announced a piece ", flaw));
}

absl::Status GivenUp() { return absl::AbortedError("the prefill node gave up the KV transfer"); }

absl::Status SenderLeft() { return absl::UnavailableError("the prefill node is shutting down"); }

bool IsWithin(int first, int count, int total) {
  return first >= 0 && count > 0 && int64_t{first} + count <= total;
}

}  // namespace

ReceiverLink::ReceiverLink(const LinkTerms& terms, const std::string& address,
                           const wire::Hello& hello, Turn& turn)
    : LinkEnd(terms, absl::StrCat("the KV link to ", address), hello.epoch(), hello.epoch(),
              turn.now),
      address_(address),
      hello_(hello) {
  turn.actions.emplace_back(Call{stream(), address});
  wire::LinkMessage message;
  *message.mutable_hello() = hello;
  Tell(std::move(message), turn);
}

void ReceiverLink::Expect(TransferId id, std::vector<BlockId> blocks, Turn& turn) {
  incoming_[id] = {static_cast<int>(blocks.size()), std::vector<int>(carried().num_layers())};
  turn.actions.emplace_back(Linked{id, epoch()});
  AddTransfer(id, std::move(blocks), turn);
}

void ReceiverLink::OnStreamEnd(const absl::Status& status, Turn& turn) {
  if (status.ok() || absl::IsUnavailable(status) || absl::IsCancelled(status)) {
    Abort(absl::UnavailableError(
              absl::StrCat(welcomed() ? "the connection was lost" : "cannot connect", " (",
                           status.message(), ")")),
          turn);
  } else {
    Abort(Annotate(status, "the prefill node reports"), turn);
  }
}

bool ReceiverLink::gpu_set_up_failed() const {
  // Another transport would not reach a peer that is leaving or frozen, and would double the wait.
  if (error().ok() || came_up() || sender_leaves_ || peer_was_silent()) return false;
  if (welcomed()) return transport() != wire::TRANSPORT_KIND_GRPC;
  // ABORTED is a transport's failure, which at the sender may come before its welcome.
  return absl::IsAborted(error()) && (hello_.offers_nccl() || hello_.offers_ipc());
}

absl::Status ReceiverLink::Read(const wire::LinkMessage& message, Turn& turn) {
  if (message.has_welcome() && !welcomed()) return OnWelcome(message.welcome(), turn);
  if (message.has_announcement() && came_up()) return OnAnnouncement(message.announcement(), turn);
  if (message.has_confirm()) return OnConfirm(message.confirm(), turn);
  if (message.has_abandon()) {
    EndTransfer(message.abandon().transfer_id(), GivenUp(), turn);
    return absl::OkStatus();
  }
  if (message.has_goodbye()) {
    sender_leaves_ = true;
    return came_up() ? absl::OkStatus() : SenderLeft();
  }
  return absl::InvalidArgumentError("the prefill node sent a message out of turn");
}

absl::Status ReceiverLink::OnWelcome(const wire::Welcome& welcome, Turn& turn) {
  if (welcome.transport() != wire::TRANSPORT_KIND_GRPC &&
      !(welcome.transport() == wire::TRANSPORT_KIND_NCCL && hello_.offers_nccl()) &&
      !(welcome.transport() == wire::TRANSPORT_KIND_IPC && hello_.offers_ipc())) {
    return absl::InvalidArgumentError("the prefill node chose a transport that was not offered");
  }
  if (welcome.with_draft_layers() && hello_.drafter().empty()) {
    return absl::InvalidArgumentError(
        "the prefill node sends draft layers that were not asked for");
  }
  const KvShape shape = terms().Carried(welcome.with_draft_layers());
  const RankLayout peer = LayoutIn(welcome);
  RETURN_IF_ERROR(CheckLayout(shape, peer));
  if (welcome.transport() == wire::TRANSPORT_KIND_IPC &&
      peer.size() * terms().layout().size() > 1) {
    return absl::InvalidArgumentError("the prefill node chose ipc for more than one rank");
  }
  lacked_nccl_room_ =
      welcome.transport() == wire::TRANSPORT_KIND_NCCL &&
      MostLanes(PlanLanes(shape, peer, terms().layout()), Direction::kReceive) > nccl_room_;
  if (lacked_nccl_room_) return absl::ResourceExhaustedError("no room is left for its NCCL lanes");
  Open(welcome, Direction::kReceive, peer, address_, turn);
  return absl::OkStatus();
}

absl::Status ReceiverLink::OnAnnouncement(const wire::Announcement& header, Turn& turn) {
  RETURN_IF_ERROR(CheckHeader(header));
  const TransferId id = header.transfer_id();
  std::optional<TransferId> owner;
  if (const auto it = incoming_.find(id); it == incoming_.end()) {
    // The transport matches by order, so a cancelled transfer's piece must still be received.
  } else if (it->second.blocks != header.transfer_blocks()) {
    EndTransfer(
        id,
        absl::InvalidArgumentError(absl::StrCat("the prefill node sends ", header.transfer_blocks(),
                                                " KV blocks in place of ", it->second.blocks)),
        turn);
  } else {
    for (int& blocks :
         std::span(it->second.announced).subspan(header.first_layer(), header.num_layers())) {
      if (blocks != header.first_block()) return BadPiece("that repeats or skips blocks");
      blocks += header.num_blocks();
    }
    owner = id;
  }
  AddPiece(header, owner, turn);
  return absl::OkStatus();
}

absl::Status ReceiverLink::CheckHeader(const wire::Announcement& header) {
  const KvShape& shape = carried();
  if (header.epoch() != epoch()) return BadPiece("of another epoch");
  if (header.sequence() != next_sequence()) return BadPiece("out of sequence");
  if (!IsWithin(header.first_layer(), header.num_layers(), shape.num_layers()) ||
      !IsWithin(header.first_block(), header.num_blocks(), header.transfer_blocks())) {
    return BadPiece("outside its transfer");
  }
  const size_t bytes =
      shape.RunBytes(header.first_layer(), header.num_layers()) * header.num_blocks();
  if (header.bytes() != bytes) {
    return BadPiece(absl::StrCat("of the wrong size: ", header.bytes(), " bytes for ", bytes));
  }
  if (bytes > piece_bytes()) return BadPiece("larger than a staging slot");
  if (header.sources_size() != (over_ipc() ? header.num_blocks() : 0)) {
    return BadPiece("with the wrong number of sources");
  }
  if (std::ranges::count(pieces(), Stage::kWaiting, &Piece::stage) >= terms().limits().slots) {
    return BadPiece("for which it cannot have had staging");
  }
  return absl::OkStatus();
}

void ReceiverLink::OnCopied(Piece& piece, Turn& turn) {
  if (over_ipc()) {
    AskToConfirm(piece, turn);
  } else {
    Deliver(piece, turn);
  }
}

void ReceiverLink::OnMoved(Piece& piece, Turn& turn) {
  if (piece.owner) StartCopy(piece, turn);
}

void ReceiverLink::OnEnding(TransferId id, const absl::Status& /*verdict*/, Turn& /*turn*/) {
  incoming_.erase(id);
}

void ReceiverLink::FillSlots(Turn& turn) {
  for (size_t i = 0; i < std::min<size_t>(pieces().size(), terms().limits().slots); ++i) {
    Piece& piece = pieces()[i];
    if (piece.stage != Stage::kWaiting) continue;
    if (!over_ipc()) {
      Accept(piece, turn);
    } else if (piece.owner) {
      StartCopy(piece, turn);
    } else {
      AskToConfirm(piece, turn);
    }
  }
  if (sender_leaves_ && pieces().empty()) Abort(SenderLeft(), turn);
}

void ReceiverLink::Accept(Piece& piece, Turn& turn) {
  StartMove(piece, turn);
  wire::LinkMessage message;
  message.mutable_accept()->set_epoch(epoch());
  message.mutable_accept()->set_sequence(piece.header.sequence());
  Tell(std::move(message), turn);
}

void ReceiverLink::AskToConfirm(Piece& piece, Turn& turn) {
  piece.stage = Stage::kUnconfirmed;
  wire::LinkMessage message;
  message.mutable_copied()->set_epoch(epoch());
  message.mutable_copied()->set_sequence(piece.header.sequence());
  Tell(std::move(message), turn);
}

absl::Status ReceiverLink::OnConfirm(const wire::Confirm& confirm, Turn& turn) {
  Piece* piece = Find(confirm.sequence(), Stage::kUnconfirmed);
  if (confirm.epoch() != epoch() || piece == nullptr) {
    return absl::InvalidArgumentError("the prefill node confirmed a piece that was not copied");
  }
  MarkCrossed(*piece, turn);
  if (confirm.held()) {
    Deliver(*piece, turn);
  } else if (piece->owner) {
    EndTransfer(*piece->owner, GivenUp(), turn);
  }
  return absl::OkStatus();
}

}  // namespace baton::handoff
