// All that a router decides: which nodes there are, where each request goes and goes on, and when a
// drain is over.
//
// A protocol class: it takes events and the time, and returns actions. It has no thread, clock or
// randomness, so equal events give equal actions. Each request that arrives gets exactly one End.
// Events about a request or a stream that has ended do nothing.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "baton/v1/cluster.pb.h"
#include "router/discovery.h"
#include "router/membership.h"
#include "router/placer.h"
#include "router/request_flow.h"

namespace baton {

class RouterCore {
 public:
  static constexpr Duration kTickPeriod = std::chrono::milliseconds(50);

  // A node is used only if its fingerprint has the same value for each model field of `required`.
  // `metrics` must outlive the core.
  RouterCore(RoutingOptions options, wire::Fingerprint required, Tokenizer tokenizer,
             RouterMetrics& metrics);

  // At once, and then about every kTickPeriod.
  RouterActions OnTick(Instant now);

  // `addresses` are "host:port". An error keeps the name's earlier addresses, and an empty list
  // does not.
  RouterActions OnResolved(const std::string& name,
                           const absl::StatusOr<std::vector<std::string>>& addresses, Instant now);
  RouterActions OnStatus(StreamId watch, wire::NodeStatus status, Instant now);
  RouterActions OnWatchEnd(StreamId watch, const absl::Status& status, Instant now);

  // The driver names requests, with ids that rise with the time of arrival.
  RouterActions OnArrival(RequestId id, Instant now);
  RouterActions OnPrepared(RequestId id, absl::StatusOr<PreparedRequest> prepared, Instant now);
  // The client has gone, has passed its deadline, or reads too slowly.
  RouterActions OnHangUp(RequestId id);

  RouterActions OnReply(StreamId stream, const wire::DecodeReply& reply, Instant now);
  RouterActions OnJobEnd(StreamId stream, const absl::Status& status, Instant now);

  // Goes unready, and keeps the two limits of RoutingOptions from `now` on. Repeats do nothing.
  RouterActions OnDrain(Instant now);
  // Ends every request, and refuses later ones.
  RouterActions OnShutdown();

  // The longest context of the decode nodes that take requests, or 0 if none does.
  int max_model_len() const { return placer_.MaxModelLen(); }
  bool ready() const { return !drain_start_ && max_model_len() > 0; }
  // The router refuses requests and has none, so it may exit.
  bool drained() const { return flow_.closed() && flow_.size() == 0; }
  // All but `model`.
  v1::GetStatusResponse Status() const;

 private:
  void FollowMembership(Instant now);
  void KeepDrainLimits(Deadline now);
  RouterActions TakeActions();

  const RoutingOptions options_;
  RouterMetrics& metrics_;
  RouterActions actions_;
  Placer placer_;
  Discovery discovery_;
  Membership membership_;
  RequestFlow flow_;
  std::optional<Deadline> drain_start_;
};

}  // namespace baton
