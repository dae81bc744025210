#include "kvtransfer/sender_link.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace baton::handoff {

SenderLink::SenderLink(const LinkTerms& terms, const wire::Hello& hello, StreamId stream,
                       const wire::Welcome& welcome, Turn& turn)
    : LinkEnd(terms, "the KV link from a decode node", hello.epoch(), stream, turn.now),
      welcome_(welcome) {
  Open(welcome, Direction::kSend, LayoutIn(hello), /*address=*/"", turn);
}

void SenderLink::Begin(TransferId id, TransferId peer_id, std::vector<BlockId> blocks, Turn& turn) {
  const int count = static_cast<int>(blocks.size());
  queue_.push_back(
      {id, peer_id, count,
       PiecePlanner(carried(), count, terms().limits().min_piece_bytes, piece_bytes())});
  AddTransfer(id, std::move(blocks), turn);
}

void SenderLink::MarkReady(TransferId id, int blocks, int layers, Turn& turn) {
  const auto it = std::ranges::find(queue_, id, &Outgoing::id);
  if (it == queue_.end()) return;
  it->planner.MarkReady(blocks, layers);
  if (came_up()) FillSlots(turn);
}

void SenderLink::SayGoodbye(Turn& turn) {
  if (!error().ok()) return;
  wire::LinkMessage message;
  message.mutable_goodbye();
  Tell(std::move(message), turn);
}

absl::Status SenderLink::Read(const wire::LinkMessage& message, Turn& turn) {
  if (message.has_accept() && !over_ipc()) return OnAccept(message.accept(), turn);
  if (message.has_copied() && over_ipc()) return OnPeerCopied(message.copied(), turn);
  return absl::InvalidArgumentError("the decode node sent a message out of turn");
}

absl::Status SenderLink::OnAccept(const wire::Accept& accept, Turn& turn) {
  const auto next = std::ranges::find(pieces(), Stage::kWaiting, &Piece::stage);
  if (accept.epoch() != epoch() || next == pieces().end() ||
      accept.sequence() != next->header.sequence()) {
    return absl::InvalidArgumentError("the decode node accepted a piece that was not next");
  }
  StartMove(*next, turn);
  return absl::OkStatus();
}

// A piece loses its owner before the role may free its blocks. So if it has one now, they have been
// held from its announcement until after the peer's copy.
absl::Status SenderLink::OnPeerCopied(const wire::Copied& copied, Turn& turn) {
  Piece* piece = Find(copied.sequence(), Stage::kWaiting);
  if (copied.epoch() != epoch() || piece == nullptr) {
    return absl::InvalidArgumentError("the decode node copied a piece that was not waiting");
  }
  wire::LinkMessage message;
  message.mutable_confirm()->set_epoch(epoch());
  message.mutable_confirm()->set_sequence(copied.sequence());
  message.mutable_confirm()->set_held(piece->owner.has_value());
  Tell(std::move(message), turn);
  MarkCrossed(*piece, turn);
  Deliver(*piece, turn);
  return absl::OkStatus();
}

void SenderLink::OnPrepared(const std::string& rendezvous, Turn& turn) {
  if (!welcome_) return;
  wire::LinkMessage message;
  *message.mutable_welcome() = *std::exchange(welcome_, std::nullopt);
  message.mutable_welcome()->set_rendezvous(rendezvous);
  Tell(std::move(message), turn);
}

// A piece goes even if its transfer has been cancelled, so that sequence numbers have no gaps.
void SenderLink::Announce(Piece& piece, Turn& turn) {
  piece.stage = Stage::kWaiting;
  wire::LinkMessage message;
  *message.mutable_announcement() = piece.header;
  Tell(std::move(message), turn);
}

void SenderLink::OnEnding(TransferId id, const absl::Status& verdict, Turn& turn) {
  const auto it = std::ranges::find(queue_, id, &Outgoing::id);
  if (!verdict.ok() && error().ok()) {
    wire::LinkMessage message;
    message.mutable_abandon()->set_transfer_id(it->peer_id);
    Tell(std::move(message), turn);
  }
  queue_.erase(it);
}

void SenderLink::FillSlots(Turn& turn) {
  for (size_t i = 0; i < queue_.size() && pieces().size() < terms().limits().slots;) {
    const std::optional<Region> region = queue_[i].planner.Next();
    if (!region) {
      ++i;
      continue;
    }
    Piece& piece = AddPiece(Describe(queue_[i], *region), queue_[i].id, turn);
    if (over_ipc()) {
      for (const BlockId block : BlocksOf(piece)) piece.header.add_sources(block);
      Announce(piece, turn);
    } else {
      StartCopy(piece, turn);
    }
    std::rotate(queue_.begin() + i, queue_.begin() + i + 1, queue_.end());
  }
}

wire::Announcement SenderLink::Describe(const Outgoing& transfer, const Region& region) const {
  wire::Announcement header;
  header.set_epoch(epoch());
  header.set_sequence(next_sequence());
  header.set_transfer_id(transfer.peer_id);
  header.set_transfer_blocks(transfer.blocks);
  header.set_first_layer(region.first_layer);
  header.set_num_layers(region.num_layers);
  header.set_first_block(region.first_block);
  header.set_num_blocks(region.num_blocks);
  header.set_bytes(carried().RunBytes(region.first_layer, region.num_layers) * region.num_blocks);
  return header;
}

}  // namespace baton::handoff
