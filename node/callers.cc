#include "node/callers.h"

#include <algorithm>
#include <set>

namespace baton {
namespace {

// A longer gap between two reviews means that this process did not run.
constexpr Duration kPause = std::chrono::seconds(2);

}  // namespace

void Callers::OnWatchOpened(StreamId id, std::string peer, Deadline now) {
  watches_[id] = {std::move(peer), now + kSilenceLimit};
}

bool Callers::OnWatchHeard(StreamId id, Deadline now) {
  const auto it = watches_.find(id);
  if (it == watches_.end()) return false;
  it->second.due = now + kSilenceLimit;
  return true;
}

void Callers::OnCallOpened(StreamId id, std::string peer, Deadline now) {
  calls_[id] = {std::move(peer), now + kIdleLimit};
}

Callers::Verdict Callers::Review(Deadline now, const std::function<bool(StreamId)>& has_request,
                                 const std::function<size_t(StreamId)>& unsent) {
  ForgivePause(now);
  Verdict verdict;
  std::set<std::string> silent_peers;
  for (const auto& [id, watch] : watches_) {
    if (now < watch.due) continue;
    verdict.silent_watches.push_back(id);
    silent_peers.insert(watch.peer);
  }
  for (const StreamId id : verdict.silent_watches) watches_.erase(id);
  // A proxy may carry several routers on one connection.
  for (const auto& [id, watch] : watches_) silent_peers.erase(watch.peer);

  for (auto& [id, call] : calls_) {
    if (silent_peers.contains(call.peer)) {
      verdict.calls.emplace_back(id, Fault::kSilent);
    } else if (has_request(id)) {
      if (unsent(id) > kMaxUnsent) verdict.calls.emplace_back(id, Fault::kUnread);
    } else if (now >= call.due) {
      verdict.calls.emplace_back(id, Fault::kIdle);
    } else {
      continue;
    }
    call.due = now + kIdleLimit;
  }
  return verdict;
}

// What the callers wrote meanwhile has yet to be read.
void Callers::ForgivePause(Deadline now) {
  const std::optional<Deadline> previous = std::exchange(last_review_, now);
  if (!previous || now - *previous <= kPause) return;
  for (auto& [id, watch] : watches_) watch.due = std::max(watch.due, now + kPause);
  for (auto& [id, call] : calls_) call.due = std::max(call.due, now + kPause);
}

}  // namespace baton
