#include "kvtransfer/rank_messages.h"

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/overloaded.h"
#include "baton/internal/v1/rank_link.pb.h"

namespace baton::handoff {
namespace {

using wire::RankAction;
using wire::RankEvent;

void Put(const KvRegion& region, RankAction::Region& message) {
  message.set_first_layer(region.first_layer);
  message.set_num_layers(region.num_layers);
  message.mutable_blocks()->Assign(region.blocks.begin(), region.blocks.end());
}

KvRegion RegionOf(const RankAction::Region& message) {
  return {message.first_layer(),
          message.num_layers(),
          {message.blocks().begin(), message.blocks().end()}};
}

void Put(const OpenWire& open, RankAction& action) {
  RankAction::Open& message = *action.mutable_open();
  wire::Welcome& welcome = *message.mutable_welcome();
  welcome.set_transport(open.transport);
  welcome.set_rendezvous(open.rendezvous);
  welcome.set_with_draft_layers(open.carried.draft_layers > 0);
  *welcome.mutable_ranks() = ToProto(open.from);
  *message.mutable_ranks() = ToProto(open.to);
  message.set_address(open.address);
  message.set_piece_bytes(open.piece_bytes);
}

// Without its sources: IPC is for single ranks.
void Put(const CopyPiece& piece, RankAction& action) {
  RankAction::Copy& message = *action.mutable_copy();
  message.set_sequence(piece.sequence);
  message.set_slot(piece.slot);
  Put(piece.region, *message.mutable_region());
  Put(piece.zeroed, *message.mutable_zeroed());
}

void Put(const MovePiece& piece, RankAction& action) {
  RankAction::Move& message = *action.mutable_move();
  message.set_sequence(piece.sequence);
  message.set_slot(piece.slot);
  message.set_bytes(piece.bytes);
  message.set_first_layer(piece.first_layer);
  message.set_num_layers(piece.num_layers);
  message.set_num_blocks(piece.num_blocks);
}

void Put(const CloseWire& /*close*/, RankAction& action) { action.set_close(true); }

WireEvent EventOf(const RankEvent& message) {
  const absl::Status status(static_cast<absl::StatusCode>(message.code()), message.error());
  if (message.has_prepared()) return WirePrepared{message.prepared()};
  if (message.has_up()) return WireUp{message.up()};
  if (message.has_failed()) return WireFailed{status};
  if (message.has_copied()) return PieceCopied{message.copied(), status};
  if (message.has_moved()) return PieceMoved{message.moved()};
  CHECK(message.has_closed());
  return WireClosed{};
}

}  // namespace

std::string EncodeAction(const WireAction& action) {
  RankAction message;
  std::visit(
      [&](const auto& kind) {
        message.set_epoch(kind.epoch);
        Put(kind, message);
      },
      action);
  return message.SerializeAsString();
}

WireAction DecodeAction(const std::string& bytes, const LinkTerms& terms) {
  RankAction message;
  CHECK(message.ParseFromString(bytes));
  if (message.has_open()) {
    const RankAction::Open& open = message.open();
    return OpenWire{.epoch = message.epoch(),
                    .transport = open.welcome().transport(),
                    .carried = terms.Carried(open.welcome().with_draft_layers()),
                    .piece_bytes = open.piece_bytes(),
                    .address = open.address(),
                    .rendezvous = open.welcome().rendezvous(),
                    .from = LayoutIn(open.welcome()),
                    .to = LayoutIn(open)};
  }
  if (message.has_copy()) {
    const RankAction::Copy& copy = message.copy();
    return CopyPiece{.epoch = message.epoch(),
                     .sequence = copy.sequence(),
                     .slot = copy.slot(),
                     .region = RegionOf(copy.region()),
                     .zeroed = RegionOf(copy.zeroed())};
  }
  if (message.has_move()) {
    const RankAction::Move& move = message.move();
    return MovePiece{message.epoch(),    move.sequence(),   move.slot(),      move.bytes(),
                     move.first_layer(), move.num_layers(), move.num_blocks()};
  }
  CHECK(message.has_close());
  return CloseWire{message.epoch()};
}

std::string EncodeEvent(LinkEpoch epoch, const WireEvent& event, int rank) {
  RankEvent message;
  message.set_epoch(epoch);
  const auto put_status = [&](const absl::Status& status) {
    if (status.ok()) return;
    message.set_code(static_cast<int>(status.code()));
    message.set_error(absl::StrCat("rank ", rank, ": ", status.message()));
  };
  std::visit(Overloaded{
                 [&](const WirePrepared& prepared) { message.set_prepared(prepared.rendezvous); },
                 [&](const WireUp& up) { message.set_up(up.trial_bytes_per_second); },
                 [&](const WireFailed& failed) {
                   message.set_failed(true);
                   put_status(failed.status);
                 },
                 [&](const PieceCopied& copied) {
                   message.set_copied(copied.sequence);
                   put_status(copied.status);
                 },
                 [&](const PieceMoved& moved) { message.set_moved(moved.sequence); },
                 [&](const WireClosed&) { message.set_closed(true); },
             },
             event);
  return message.SerializeAsString();
}

std::pair<LinkEpoch, WireEvent> DecodeEvent(const std::string& bytes) {
  RankEvent message;
  CHECK(message.ParseFromString(bytes));
  return {message.epoch(), EventOf(message)};
}

}  // namespace baton::handoff
