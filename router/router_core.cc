#include "router/router_core.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"

namespace baton {

RouterCore::RouterCore(RoutingOptions options, wire::Fingerprint required, Tokenizer tokenizer,
                       RouterMetrics& metrics)
    : options_(std::move(options)),
      metrics_(metrics),
      placer_(options_.placement),
      discovery_(options_, actions_),
      membership_(std::move(required), placer_, actions_),
      flow_(options_, std::move(tokenizer), membership_, placer_, metrics, actions_) {}

RouterActions RouterCore::OnTick(Instant now) {
  discovery_.OnTick(now.steady);
  membership_.OnTick(now.steady);
  FollowMembership(now);
  flow_.OnTick(now);
  KeepDrainLimits(now.steady);
  return TakeActions();
}

RouterActions RouterCore::OnResolved(const std::string& name,
                                     const absl::StatusOr<std::vector<std::string>>& addresses,
                                     Instant now) {
  if (discovery_.OnResolved(name, addresses, now.steady)) {
    membership_.OnListed(discovery_.Listed(), now.steady);
  }
  return TakeActions();
}

RouterActions RouterCore::OnStatus(StreamId watch, wire::NodeStatus status, Instant now) {
  membership_.OnStatus(watch, std::move(status), now.steady);
  FollowMembership(now);
  return TakeActions();
}

RouterActions RouterCore::OnWatchEnd(StreamId watch, const absl::Status& status, Instant now) {
  membership_.OnWatchEnd(watch, status, now.steady);
  FollowMembership(now);
  return TakeActions();
}

RouterActions RouterCore::OnArrival(RequestId id, Instant now) {
  flow_.OnArrival(id, now);
  return TakeActions();
}

RouterActions RouterCore::OnPrepared(RequestId id, absl::StatusOr<PreparedRequest> prepared,
                                     Instant now) {
  flow_.OnPrepared(id, std::move(prepared), now);
  return TakeActions();
}

RouterActions RouterCore::OnHangUp(RequestId id) {
  flow_.OnHangUp(id);
  return TakeActions();
}

RouterActions RouterCore::OnReply(StreamId stream, const wire::DecodeReply& reply, Instant now) {
  flow_.OnReply(stream, reply, now);
  return TakeActions();
}

RouterActions RouterCore::OnJobEnd(StreamId stream, const absl::Status& status, Instant now) {
  flow_.OnJobEnd(stream, status, now);
  return TakeActions();
}

RouterActions RouterCore::OnDrain(Instant now) {
  if (!drain_start_) {
    drain_start_ = now.steady;
    actions_.emplace_back(router_action::Notice{
        absl::StrCat("Draining; open requests: ", flow_.size()), /*warning=*/false});
    KeepDrainLimits(now.steady);
  }
  return TakeActions();
}

RouterActions RouterCore::OnShutdown() {
  flow_.Close();
  flow_.EndAll(absl::UnavailableError("the router is stopping"));
  return TakeActions();
}

v1::GetStatusResponse RouterCore::Status() const {
  std::map<Listing, v1::NodeInfo> nodes;
  for (const auto& [name, problem] : discovery_.Unresolved()) {
    nodes[name] = Peer{.role = name.role, .address = name.address, .failure = problem}.Info();
  }
  for (const auto& [listing, peer] : membership_.peers()) nodes[listing] = peer.Info();

  v1::GetStatusResponse status;
  status.set_ready(ready());
  status.set_draining(drain_start_.has_value());
  status.set_requests(flow_.size());
  status.set_waiting_requests(flow_.waiting());
  for (auto& [listing, info] : nodes) *status.add_nodes() = std::move(info);
  return status;
}

void RouterCore::FollowMembership(Instant now) {
  const Membership::Changes changes = membership_.TakeChanges();
  if (!changes.any) return;
  const auto count_up = [this](wire::Role role) {
    return std::ranges::count_if(membership_.peers(), [role](const auto& entry) {
      return entry.first.role == role && entry.second.State() == v1::NODE_STATE_UP;
    });
  };
  metrics_.prefill_nodes_up.Set(count_up(wire::ROLE_PREFILL));
  metrics_.decode_nodes_up.Set(count_up(wire::ROLE_DECODE));
  flow_.OnNodesChanged(changes.losses, now);
}

void RouterCore::KeepDrainLimits(Deadline now) {
  if (!drain_start_) return;
  const Duration elapsed = now - *drain_start_;
  if (elapsed >= std::min(options_.drain_delay, options_.drain_timeout)) flow_.Close();
  if (elapsed >= options_.drain_timeout) {
    flow_.EndAll(
        absl::UnavailableError("the router is stopping, and its drain timeout has passed"));
  }
}

RouterActions RouterCore::TakeActions() {
  metrics_.in_flight.Set(flow_.size());
  metrics_.waiting.Set(flow_.waiting());
  metrics_.vllm.running.Set(flow_.streaming());
  metrics_.vllm.waiting.Set(flow_.not_streaming());
  return std::exchange(actions_, {});
}

}  // namespace baton
