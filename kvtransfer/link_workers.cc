#include "kvtransfer/link_workers.h"

#include <optional>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "base/overloaded.h"
#include "kvtransfer/remote_wires.h"

namespace baton::handoff {

LinkWorkers::LinkWorkers(EventLoop& loop, KvStore& store, const LinkTerms& terms, RankRole role,
                         Handlers handlers)
    : loop_(loop), terms_(terms), handlers_(std::move(handlers)) {
  const RankWires::Report report = std::bind_front(&LinkWorkers::OnRankEvent, this);
  ranks_.push_back(std::make_unique<LocalWires>(loop, store, terms, std::move(role), report));
  for (const int socket : terms.options.ranks.sockets) {
    ranks_.push_back(std::make_unique<RemoteWires>(loop, ranks_.size(), socket, report));
  }
  CHECK_EQ(std::ssize(ranks_), terms.layout().size());
}

void LinkWorkers::Perform(Action action) {
  std::visit(Overloaded{
                 [&](OpenWire& open) {
                   joins_.try_emplace(open.epoch, terms_.layout().size());
                   TellRanks(std::move(open));
                 },
                 [&](CopyPiece& piece) { TellRanks(std::move(piece)); },
                 [&](MovePiece& piece) { TellRanks(piece); },
                 [&](CloseWire& close) { TellRanks(close); },
                 [&](Done& done) {
                   loop_.Post([this, done] { handlers_.on_done(done.id, done.result); });
                 },
                 [&](Crossed& crossed) {
                   const auto& on_bytes = terms_.options.on_bytes;
                   if (on_bytes) on_bytes(crossed.transport, crossed.bytes);
                 },
                 // The text may quote a peer.
                 [](Log& log) { LOG(LEVEL(log.severity)) << absl::Utf8SafeCEscape(log.text); },
                 [](EndProcess& end) { LOG(QFATAL) << absl::Utf8SafeCEscape(end.reason); },
                 [](auto&) { LOG(FATAL) << "an action for the driver"; },
             },
             action);
}

void LinkWorkers::TellRanks(const WireAction& action) {
  for (const std::unique_ptr<RankWires>& rank : ranks_) rank->Perform(action);
}

void LinkWorkers::OnRankEvent(LinkEpoch epoch, const WireEvent& event) {
  const std::optional<WireEvent> joined = joins_.at(epoch).Add(event);
  if (!joined) return;
  if (std::holds_alternative<WireClosed>(*joined)) joins_.erase(epoch);
  handlers_.on_wire(epoch, *joined);
}

}  // namespace baton::handoff
