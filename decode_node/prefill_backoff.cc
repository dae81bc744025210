#include "decode_node/prefill_backoff.h"

namespace baton {
namespace {

// Longer than any attempt at a link takes, so while attempts go on, a node stays out of reach.
constexpr Duration kDownFor = std::chrono::minutes(1);
constexpr Duration kForgetAfter = std::chrono::minutes(2);

}  // namespace

void PrefillBackoff::OnLinkChanged(const std::string& address, bool up, Deadline now) {
  peers_.try_emplace(address, now, now).first->second.down_until = up ? now : now + kDownFor;
}

void PrefillBackoff::OnHandoffFailed(const std::string& address, Deadline now) {
  Peer& peer = peers_.try_emplace(address, now, now).first->second;
  if (now < peer.delayed_until) return;
  peer.delay = std::clamp(2 * peer.delay, kFirstDelay, kMaxDelay);
  peer.delayed_until = now + peer.delay;
}

void PrefillBackoff::OnHandoffCompleted(const std::string& address) {
  if (const auto it = peers_.find(address); it != peers_.end()) it->second.delay = {};
}

void PrefillBackoff::Prune(Deadline now) {
  std::erase_if(peers_,
                [now](const auto& entry) { return now - entry.second.until() >= kForgetAfter; });
}

bool PrefillBackoff::IsUnreachable(const std::string& address, Deadline now) const {
  const auto it = peers_.find(address);
  return it != peers_.end() && now < it->second.until();
}

std::vector<std::string> PrefillBackoff::Unreachable(Deadline now) const {
  std::vector<std::string> addresses;
  for (const auto& [address, peer] : peers_) {
    if (now < peer.until()) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace baton
