// Serves a trace with the routers' real Placer and modelled nodes, on a virtual clock. Equal inputs
// give equal results.
#pragma once

#include <cstdint>

#include "router/placement_policy.h"
#include "tests/traces/h100.h"
#include "tests/traces/trace.h"

namespace baton {

struct Scenario {
  int prefill_nodes = 0;  // With none, serving is colocated.
  int decode_nodes = 1;
  int routers = 4;
  int seed = 1;                         // Decides which router gets each request.
  int pool_tokens = h100::kPoolTokens;  // Of each node. At least h100::kMaxModelLen.
  PlacementOptions placement;
  // Nodes report this often, and a report takes as long again to arrive.
  double report_seconds = 0.05;
  // Earlier requests only fill the caches and the queues.
  double warm_up_seconds = 0;

  double first_token_limit_seconds = 2;
  double token_gap_limit_seconds = 0.05;  // On a reply's mean.
};

// Of the requests after the warm-up.
struct Outcome {
  int requests = 0;
  // The share of prompt tokens that no node computed.
  double hit_rate = 0;
  // The share of requests within both limits.
  double goodput = 0;
  double median_first_token_seconds = 0;
  double p99_first_token_seconds = 0;
  double p99_token_gap_seconds = 0;
  // The share of their time that prefill nodes spent in steps, until the last request came.
  double prefill_busy = 0;
};

Outcome Simulate(const Trace& requests, const Scenario& scenario);

// The hit rate of one least-recently-used cache that computes every prompt in no time.
double IdealHitRate(const Trace& requests, int64_t pool_tokens, double warm_up_seconds);

}  // namespace baton
