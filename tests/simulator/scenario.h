// What a seed decides before its run begins. Each feature is off in many runs, so that none always
// hides the faults of another.
#pragma once

#include <cstdint>
#include <string>

#include "backend/kv_layout.h"
#include "engine/engine_options.h"
#include "engine/speculative/config.h"
#include "kvtransfer/link_options.h"
#include "router/routing_options.h"
#include "tests/simulator/world.h"

namespace baton::sim {

// What a node computes with. Each gives other hashes.
enum Variant : uint8_t { kUsual, kOtherNumerics, kOtherWeights, kNumVariants };

wire::Fingerprint FingerprintOf(Variant variant);

// One node's flags, which it keeps when it restarts.
struct NodeSpec {
  Variant variant = kUsual;
  bool on_shared_gpu = false;  // Two such nodes use IPC.
  KvShape shape;               // The scenario's, and perhaps a draft layer.
  EngineOptions engine;
  SpeculativeConfig speculation;
  int max_queued_requests = 0;
  Duration drain_timeout{};
  Duration stall_timeout{};
};

struct Scenario {
  // More than a run has faults, and longer than its outages last together.
  static constexpr int kAmpleFailovers = 1000;
  static constexpr Duration kAmpleWait = 60s;

  static Scenario Draw(Random& random);
  NodeSpec DrawNode(bool is_prefill, Random& random) const;
  std::string Describe() const;

  // Nothing fails or is held up, so nothing may be retried.
  bool calm() const { return num_faults == 0 && stall_odds == 0; }

  int num_routers = 0;
  int num_prefill = 0;
  int num_decode = 0;
  bool uses_dns = false;
  bool has_shared_gpu = false;
  bool has_draft_networks = false;
  bool mixed_variants = false;
  bool short_queues = false;
  // Each node has one or the other.
  int max_model_len = 0;
  int shorter_model_len = 0;
  KvShape shape;
  LinkLimits link;
  RoutingOptions routing;  // Without the addresses.

  Duration latency{};
  Duration step{};
  int stall_odds = 0;     // As World takes it.
  int tick_multiple = 1;  // Timers fire this much less often than they should.

  int num_requests = 0;
  int num_faults = 0;
  Time first_arrival{};
  Duration arrival_span{};
};

}  // namespace baton::sim
