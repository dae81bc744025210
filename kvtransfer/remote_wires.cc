#include "kvtransfer/remote_wires.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/overloaded.h"
#include "kvtransfer/rank_messages.h"

namespace baton::handoff {

RemoteWires::RemoteWires(EventLoop& loop, int rank, int socket, Report report)
    : loop_(loop),
      rank_(rank),
      report_(std::move(report)),
      socket_(loop, socket,
              {.on_message = [this](const std::string& bytes) { OnMessage(bytes); },
               .on_end = [this] { AnswerForLostRank(); }}) {}

void RemoteWires::Perform(const WireAction& action) {
  std::visit(Overloaded{
                 [&](const OpenWire& open) { wires_.try_emplace(open.epoch); },
                 [&](const CopyPiece& piece) { wires_[piece.epoch].copies.insert(piece.sequence); },
                 [](const MovePiece&) {},
                 [&](const CloseWire& close) { wires_[close.epoch].close = true; },
             },
             action);
  if (lost_) {
    loop_.Post([this] { AnswerForLostRank(); });
  } else {
    socket_.Send(EncodeAction(action));
  }
}

void RemoteWires::OnMessage(const std::string& bytes) {
  const auto [epoch, event] = DecodeEvent(bytes);
  if (const auto* copied = std::get_if<PieceCopied>(&event)) {
    wires_.at(epoch).copies.erase(copied->sequence);
  }
  if (std::holds_alternative<WireClosed>(event)) wires_.erase(epoch);
  report_(epoch, event);
}

void RemoteWires::AnswerForLostRank() {
  lost_ = true;
  const absl::Status error = absl::UnavailableError(absl::StrCat("rank ", rank_, " is gone"));
  // Taken out first, since a report leads to further actions.
  for (const auto& [epoch, owed] : std::exchange(wires_, {})) {
    report_(epoch, WireFailed{error});
    for (const uint64_t sequence : owed.copies) report_(epoch, PieceCopied{sequence, error});
    if (owed.close) report_(epoch, WireClosed{});
  }
}

}  // namespace baton::handoff
