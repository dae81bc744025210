#include "router/membership.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace baton {
namespace {

using router_action::Notice;

// A draining prefill node still has transfers to finish.
bool MayHandOver(const Peer& prefill, const Peer& decode) {
  return prefill.role == wire::ROLE_PREFILL && decode.role == wire::ROLE_DECODE && prefill.status &&
         !prefill.status->stalled() && decode.status &&
         (prefill.system_fingerprint == decode.system_fingerprint ||
          CheckMayPair(prefill.status->fingerprint(), decode.status->fingerprint()).ok());
}

}  // namespace

Membership::Membership(wire::Fingerprint required, Placer& placer, RouterActions& actions)
    : required_(std::move(required)), placer_(placer), actions_(actions) {}

void Membership::OnListed(const std::set<Listing>& listed, Deadline now) {
  for (auto& [listing, peer] : peers_) peer.listed = listed.contains(listing);
  for (const Listing& listing : listed) {
    if (peers_.contains(listing)) continue;
    Peer& peer = peers_[listing] = {.role = listing.role, .address = listing.address};
    actions_.emplace_back(Notice{"Waiting for " + peer.Describe(), /*warning=*/false});
    Advance(peer, now);
  }
  ForgetTheGone();
}

void Membership::OnTick(Deadline now) {
  // A router that was itself held up has sent no heartbeat, and has yet to read what came
  // meanwhile.
  const Duration pause = now - std::exchange(last_tick_, now).value_or(now);
  for (auto& [listing, peer] : peers_) {
    if (pause > kHeartbeatPeriod) {
      peer.silent_at = std::min(peer.silent_at + pause, now + kSilenceLimit);
    }
    Advance(peer, now);
  }
  ForgetTheGone();
}

void Membership::OnStatus(StreamId watch, wire::NodeStatus status, Deadline now) {
  Peer* peer = OfWatch(watch);
  if (peer == nullptr) return;
  peer->connected = true;
  peer->silent_at = now + kSilenceLimit;
  // A process never changes its role or fingerprint.
  if (!peer->status) {
    const absl::Status usable = CheckUsable(*peer, status);
    const bool is_news = std::exchange(peer->refusal, usable.message()) != usable.message();
    if (!usable.ok()) {
      if (is_news) Log(*peer, "Not using ", usable.message());
      return;
    }
    MarkUp(*peer, status);
  }
  Update(*peer, std::move(status), now);
}

void Membership::OnWatchEnd(StreamId watch, const absl::Status& status, Deadline now) {
  Peer* peer = OfWatch(watch);
  if (peer == nullptr) return;
  const std::string_view reason = status.ok() ? "it ended the stream" : status.message();
  // Refusal is how a node looks that has yet to start. Anything else may be a wrong address.
  if (!absl::StrContains(reason, "Connection refused") && !std::exchange(peer->explained, true) &&
      !peer->connected) {
    Log(*peer, "Cannot reach ",
        absl::StrCat("is that its --grpc-port, and is mutual TLS set alike? ", reason));
  }
  CloseWatch(*peer, reason, now);
  ForgetTheGone();
}

const Peer* Membership::Find(NodeId id) const {
  const auto it = by_id_.find(id);
  return it == by_id_.end() ? nullptr : it->second;
}

Peer* Membership::OfWatch(StreamId watch) {
  const auto it = by_watch_.find(watch);
  return it == by_watch_.end() ? nullptr : it->second;
}

absl::Status Membership::CheckUsable(const Peer& peer, const wire::NodeStatus& status) const {
  if (status.role() != peer.role) return absl::FailedPreconditionError("it has another role");
  wire::Fingerprint comparable;
  for (const auto& [name, value] : status.fingerprint().model()) {
    if (required_.model().contains(name)) (*comparable.mutable_model())[name] = value;
  }
  return CheckSameFingerprint(required_, comparable);
}

void Membership::Advance(Peer& peer, Deadline now) {
  if (peer.watch && now >= peer.silent_at) {
    actions_.emplace_back(router_action::CancelWatch{*peer.watch});
    CloseWatch(peer, "it is silent", now);
  }
  if (now < peer.next_step) return;
  if (!peer.watch) {
    peer.watch = next_watch_++;
    peer.silent_at = now + kSilenceLimit;
    by_watch_[*peer.watch] = &peer;
    actions_.emplace_back(router_action::OpenWatch{*peer.watch, peer.address});
  }
  Heartbeat(peer, now);
}

void Membership::Heartbeat(Peer& peer, Deadline now) {
  wire::WatchRequest message;
  message.set_accepted(peer.status.has_value());
  for (const auto& [listing, other] : peers_) {
    if (MayHandOver(other, peer)) message.add_prefill_addresses(other.address);
  }
  peer.next_step = now + kHeartbeatPeriod;
  actions_.emplace_back(router_action::WriteWatch{*peer.watch, std::move(message)});
}

void Membership::MarkUp(Peer& peer, const wire::NodeStatus& status) {
  peer.id = next_id_++;
  peer.system_fingerprint = SystemFingerprint(status.fingerprint());
  by_id_[peer.id] = &peer;
  actions_.emplace_back(Notice{"Using " + peer.Describe(), /*warning=*/false});
  // One line for each other fingerprint, however many nodes have it.
  std::set<std::string_view> seen;
  for (const auto& [listing, other] : peers_) {
    if (other.role == peer.role || !other.status) continue;
    const absl::Status pairs = CheckMayPair(status.fingerprint(), other.status->fingerprint());
    if (pairs.ok() || !seen.insert(other.system_fingerprint).second) continue;
    actions_.emplace_back(Notice{absl::StrCat("Not pairing ", peer.Describe(), " with ",
                                              other.Describe(), ": ", pairs.message())});
  }
}

void Membership::Update(Peer& peer, wire::NodeStatus status, Deadline now) {
  placer_.OnStatus(peer.id, peer.address, status);
  status.clear_cache();
  const v1::NodeState before = peer.State();
  peer.status = std::move(status);
  const v1::NodeState state = peer.State();
  if (state == before) return;
  if (state == v1::NODE_STATE_STALLED) {
    Lose(peer, "Not using ", "its engine has stalled");
  } else if (state == v1::NODE_STATE_DRAINING) {
    Log(peer, "Not using ", "it drains", /*warning=*/false);
  } else if (before == v1::NODE_STATE_STALLED) {
    Log(peer, "Using ", "its engine runs again", /*warning=*/false);
  }
  Announce(peer, now);
}

void Membership::CloseWatch(Peer& peer, std::string_view reason, Deadline now) {
  by_watch_.erase(*peer.watch);
  peer.watch.reset();
  peer.connected = false;
  peer.failure = reason;
  peer.next_step = now + kReopenDelay;
  if (!peer.status) return;
  Lose(peer, "Lost ", reason);
  placer_.OnNodeDown(peer.id);
  by_id_.erase(peer.id);
  peer.status.reset();
  Announce(peer, now);
  peer.system_fingerprint.clear();
}

void Membership::Lose(const Peer& peer, std::string_view verb, std::string_view reason) {
  const bool draining = peer.status->draining();
  Log(peer, verb, reason, /*warning=*/!draining);
  changes_.losses.push_back({peer.id, std::string(reason), draining});
}

void Membership::ForgetTheGone() {
  std::erase_if(peers_, [this](const auto& entry) {
    const Peer& peer = entry.second;
    if (peer.listed || peer.connected) return false;
    if (peer.watch) {
      by_watch_.erase(*peer.watch);
      actions_.emplace_back(router_action::CancelWatch{*peer.watch});
    }
    Log(peer, "Forgetting ", "no name lists it", /*warning=*/false);
    return true;
  });
}

void Membership::Announce(const Peer& changed, Deadline now) {
  changes_.any = true;
  for (auto& [listing, peer] : peers_) {
    if (peer.role != wire::ROLE_DECODE || !peer.status) continue;
    if (&peer == &changed || changed.role == wire::ROLE_PREFILL) Heartbeat(peer, now);
  }
}

void Membership::Log(const Peer& peer, std::string_view verb, std::string_view detail,
                     bool warning) {
  actions_.emplace_back(Notice{absl::StrCat(verb, peer.Describe(), ": ", detail), warning});
}

}  // namespace baton
