#include "kvtransfer/wire_join.h"

namespace baton::handoff {
namespace {

uint64_t SequenceOf(const WireEvent& event) {
  if (const auto* copied = std::get_if<PieceCopied>(&event)) return copied->sequence;
  if (const auto* moved = std::get_if<PieceMoved>(&event)) return moved->sequence;
  return 0;
}

void Merge(const WireEvent& event, WireEvent& into) {
  if (const auto* prepared = std::get_if<WirePrepared>(&event)) {
    // Serialized messages that follow one another parse as their union.
    std::get<WirePrepared>(into).rendezvous += prepared->rendezvous;
  } else if (const auto* up = std::get_if<WireUp>(&event)) {
    double& slowest = std::get<WireUp>(into).trial_bytes_per_second;
    const double rate = up->trial_bytes_per_second;
    if (slowest == 0 || (rate > 0 && rate < slowest)) slowest = rate;
  } else if (const auto* copied = std::get_if<PieceCopied>(&event)) {
    std::get<PieceCopied>(into).status.Update(copied->status);
  }
}

}  // namespace

std::optional<WireEvent> WireJoin::Add(const WireEvent& event) {
  if (std::holds_alternative<WireFailed>(event)) return event;
  const auto [it, is_first] = partials_.try_emplace({event.index(), SequenceOf(event)}, event);
  if (!is_first) Merge(event, it->second.event);
  ++it->second.ranks;
  if (it->second.ranks < ranks_) return std::nullopt;
  return std::move(partials_.extract(it).mapped().event);
}

}  // namespace baton::handoff
