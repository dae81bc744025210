#include "node/status_feed.h"

#include <algorithm>

namespace baton {
namespace {

// One status may wait behind the one that is being written.
constexpr size_t kMaxUnsent = 2;

}  // namespace

void StatusFeed::OnCacheChange(BlockKey key, bool cached) {
  for (auto& [id, router] : routers_) {
    // A change that undoes an unreported one leaves nothing to report.
    if (router.changes.erase(key) == 0) router.changes.emplace(key, cached);
  }
}

void StatusFeed::OnArrived(const std::string& job_id) {
  for (auto& [id, router] : routers_) {
    if (router.arrivals.size() < kMaxArrivals) router.arrivals.push_back(job_id);
  }
}

void StatusFeed::Hurry() {
  for (auto& [id, router] : routers_) router.owed = true;
}

void StatusFeed::OnRoom() {
  for (auto& [id, router] : routers_) router.owed |= router.told_full;
}

bool StatusFeed::accepted() const {
  return !routers_.empty() &&
         std::ranges::all_of(routers_, [](const auto& entry) { return entry.second.accepted; });
}

std::vector<StatusFeed::Write> StatusFeed::Publish(Deadline now) {
  std::vector<Write> writes;
  std::optional<wire::NodeStatus> state;
  std::string serialized;
  for (auto& [id, router] : routers_) {
    if ((!router.owed && now < router.next_look) || sources_.unsent(id) >= kMaxUnsent) continue;
    router.next_look = now + kMinGap;
    if (!state) serialized = state.emplace(sources_.state(now)).SerializeAsString();
    const bool has_news =
        router.state != serialized || !router.changes.empty() || !router.arrivals.empty();
    if (!std::exchange(router.owed, false) && !has_news) continue;
    writes.push_back({id, Compose(*state, router)});
    router.state = serialized;
    router.told_full = state->load().waiting() >= state->load().max_waiting();
  }
  return writes;
}

wire::NodeStatus StatusFeed::Compose(const wire::NodeStatus& state, Router& router) const {
  wire::NodeStatus status = sources_.identity;
  status.MergeFrom(state);
  wire::CacheChanges& cache = *status.mutable_cache();
  if (router.state) {
    for (const auto& [key, cached] : router.changes) {
      (cached ? cache.mutable_added() : cache.mutable_removed())->Add(key);
    }
  } else {
    cache.set_reset(true);
    for (const BlockKey key : sources_.cached_keys()) cache.add_added(key);
  }
  router.changes.clear();
  for (std::string& job_id : router.arrivals) status.add_arrived_jobs(std::move(job_id));
  router.arrivals.clear();
  return status;
}

}  // namespace baton
