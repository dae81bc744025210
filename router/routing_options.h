// What an operator decides about routing.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/clock.h"
#include "router/placement_policy.h"

namespace baton {

struct RoutingOptions {
  // The nodes' gRPC addresses, as "host:port". A host may be a DNS name with any number of
  // addresses. The nodes need not be up yet.
  std::vector<std::string> prefill;
  std::vector<std::string> decode;  // At least one.
  PlacementOptions placement;
  // A new request is refused while this many have no node: they are tokenized, or wait for one.
  // Each choice that waits counts.
  int max_queued_requests = 8192;
  // How many failures of its decode node a request outlives. Drains and refusals do not count.
  int max_failovers = 3;
  // How long a request waits for a decode node after it, or the cluster, has lost one.
  Duration failover_timeout = std::chrono::seconds(30);
  // Both count from the start of a drain: new requests are accepted until the first, or the second
  // if that is sooner, and open ones may go on until the second.
  Duration drain_delay = std::chrono::seconds(3);
  Duration drain_timeout = std::chrono::seconds(300);
};

}  // namespace baton
