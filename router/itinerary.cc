#include "router/itinerary.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace baton {

Demand Itinerary::NextDemand(const wire::Job& job) const {
  Demand demand = {.known_tokens = job.prompt_size() + job.output_size(),
                   .total_tokens = job.prompt_size() + job.max_tokens(),
                   .resumed = resumed()};
  demand.excluded.reserve(avoided_.size());
  for (const Avoided& avoided : avoided_) demand.excluded.push_back(avoided.node);
  return demand;
}

std::string Itinerary::NextJobId(const wire::Job& job) const {
  return attempts_ == 0 ? job.id() : absl::StrCat(job.id(), "-", attempts_);
}

std::optional<Setback> Itinerary::OnPlaced(const Placement& placement) {
  unlike_pair_ = placement.unlike_numerics;
  ++attempts_;
  if (moving_) ++migrations_;
  return std::exchange(moving_, std::nullopt);
}

void Itinerary::OnToken(FingerprintDigest fingerprint, FingerprintDigest origin) {
  if (unlike_pair_ || fingerprint != origin) unlike_numerics_ = true;
  // A node that has since had time to recover should not lose to one with other numerics.
  avoided_.clear();
  drained_.clear();
}

absl::Status Itinerary::OnSetback(Setback setback, NodeId node, std::string_view reason,
                                  Deadline now) {
  if (setback == Setback::kBusy) {
    avoided_.push_back({node, now + kBusyPause});
    return absl::OkStatus();
  }
  const bool failed = setback == Setback::kFailure;
  loss_ = absl::StrCat(failed ? "the decode node failed: " : "the decode node stopped: ", reason);
  if (failed) ++failures_;
  if (failures_ > options_.max_failovers) {
    return absl::UnavailableError(absl::StrCat(loss_, "; the request has used up its ",
                                               options_.max_failovers, " failovers"));
  }
  avoided_.push_back({node, now + kLossPause});
  moving_ = setback;
  // Drains have no cap, so a node that keeps sending the request away must not prolong its wait.
  if (failed || drained_.insert(node).second) wait_until_ = now + options_.failover_timeout;
  return absl::OkStatus();
}

absl::Status Itinerary::OnNoPlacement(NoPlacement why, Siblings siblings, Deadline now) {
  const bool full = why == NoPlacement::kAllFull;
  // A request may fill the nodes by itself. Its choices then take turns, however long that lasts.
  const bool takes_turns = full && siblings.running;
  if (takes_turns) {
    wait_until_.reset();
  } else if (!wait_until_) {
    wait_until_ = full && !siblings.begun && !resumed() ? now : now + options_.failover_timeout;
  }
  if (takes_turns || now < *wait_until_) {
    std::erase_if(avoided_, [now](const Avoided& avoided) { return now >= avoided.until; });
    return absl::OkStatus();
  }
  const bool bound = siblings.begun || siblings.running;
  if (resumed()) {
    return absl::UnavailableError(
        absl::StrCat(loss_, "; no node", bound ? " with the same model" : "",
                     " took the request over in ", ToSeconds(options_.failover_timeout), " s"));
  }
  if (full) return absl::ResourceExhaustedError("the queue of every decode node is full");
  if (bound) {
    return absl::UnavailableError(
        "no decode node with the model of the request's other choices is up");
  }
  return absl::UnavailableError(why == NoPlacement::kNoneUp
                                    ? "no decode node is up"
                                    : "no decode node with a context this long is up");
}

}  // namespace baton
