#include "decode_node/prefill_backoff.h"

#include <algorithm>

namespace baton {
namespace {

// A trial that was cancelled reports nothing, so another may follow. A silent link fails sooner.
constexpr Duration kTrialLimit = std::chrono::seconds(6);
constexpr Duration kForgetAfter = std::chrono::minutes(2);

}  // namespace

bool PrefillBackoff::TryBegin(const std::string& address, Deadline now) {
  const auto it = peers_.find(address);
  if (it == peers_.end() || it->second.state == State::kLinked) return true;
  Peer& peer = it->second;
  if (now < peer.until) return false;
  peer.state = State::kOnTrial;
  peer.until = now + kTrialLimit;
  return true;
}

void PrefillBackoff::OnLinked(const std::string& address, Deadline now) {
  const auto it = peers_.find(address);
  if (it == peers_.end() || it->second.state != State::kOnTrial) return;
  it->second.state = State::kLinked;
  it->second.until = now;
}

void PrefillBackoff::OnUnreachable(const std::string& address, Deadline now) {
  Peer& peer = peers_[address];
  if (peer.state == State::kWaiting) return;
  peer.state = State::kWaiting;
  peer.delay = std::clamp(2 * peer.delay, kFirstDelay, kMaxDelay);
  peer.until = now + peer.delay;
}

void PrefillBackoff::Prune(Deadline now) {
  std::erase_if(peers_,
                [now](const auto& entry) { return now - entry.second.until >= kForgetAfter; });
}

std::vector<std::string> PrefillBackoff::Unreachable(Deadline now) const {
  std::vector<std::string> addresses;
  for (const auto& [address, peer] : peers_) {
    if (now < peer.until) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace baton
