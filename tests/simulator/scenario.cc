#include "tests/simulator/scenario.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "tests/simulator/model.h"

namespace baton::sim {
namespace {

KvShape DrawShape(Random& random) {
  std::vector<int> kv_heads(random.Between(1, 3));
  for (int& heads : kv_heads) heads = random.Between(1, 2);
  return HashShape(random.Pick({2, 4, 4, 8}), std::move(kv_heads));
}

LinkLimits DrawLinkLimits(const KvShape& shape, Random& random) {
  LinkLimits limits;
  limits.slots = random.Between(1, 4);
  limits.slot_bytes = shape.BlockBytes() * random.Pick({1, 4, 16, 64}) / 2;
  limits.ipc_piece_bytes = limits.slot_bytes * 2;
  limits.min_piece_bytes = limits.slot_bytes / random.Pick({1, 2, 1000});
  return limits;
}

RoutingOptions DrawRouting(bool short_queues, Random& random) {
  using enum RoutingPolicy;
  RoutingOptions routing;
  routing.placement.routing_policy = random.Pick({kCacheAware, kLeastLoaded, kRoundRobin});
  if (random.OneIn(4)) routing.placement.disaggregate = Disaggregate::kAuto;
  if (short_queues && random.OneIn(2)) routing.max_queued_requests = random.Between(1, 4);
  routing.max_failovers = random.OneIn(4) ? random.Between(0, 2) : Scenario::kAmpleFailovers;
  routing.failover_timeout = random.OneIn(6) ? random.Between(0s, 2s) : Scenario::kAmpleWait;
  routing.drain_delay = random.Between(0s, 500ms);
  if (random.OneIn(2)) routing.drain_timeout = random.Between(0s, 1s);
  return routing;
}

SpeculativeConfig DrawLookup(Random& random) {
  return {.method = SpeculativeMethod::kNgram,
          .num_speculative_tokens = random.Between(1, 4),
          .min_ngram_size = 1,
          .adaptive = random.OneIn(3)};
}

// As each role resolves it.
SpeculativeConfig DrawNetwork(bool is_prefill, Random& random) {
  SpeculativeConfig config = is_prefill
                                 ? SpeculativeConfig{.num_speculative_tokens = 1, .adaptive = false}
                                 : DrawLookup(random);
  config.method = random.Pick({SpeculativeMethod::kMtp, SpeculativeMethod::kDraftModel});
  config.num_model_steps = random.Between(1, config.num_speculative_tokens);
  config.with_ngram = config.num_model_steps < config.num_speculative_tokens;
  return config;
}

}  // namespace

wire::Fingerprint FingerprintOf(Variant variant) {
  wire::Fingerprint fingerprint;
  (*fingerprint.mutable_model())["weights"] = variant == kOtherWeights ? "new" : "old";
  (*fingerprint.mutable_numerics())["kernels"] = variant == kOtherNumerics ? "new" : "old";
  return fingerprint;
}

Scenario Scenario::Draw(Random& random) {
  Scenario s;
  s.num_routers = random.Pick({1, 1, 1, 2, 2, 3});
  s.num_prefill = random.Pick({0, 1, 1, 1, 1, 2, 2, 3});
  s.num_decode = random.Pick({1, 1, 2, 2, 2, 3, 4});
  s.uses_dns = random.OneIn(3);
  s.has_shared_gpu = random.OneIn(3);
  s.has_draft_networks = random.OneIn(4);
  s.mixed_variants = random.OneIn(8);
  s.short_queues = random.OneIn(4);
  s.shape = DrawShape(random);
  s.max_model_len = random.Between(12, 48);
  s.shorter_model_len = random.OneIn(6) ? s.max_model_len * 2 / 3 : s.max_model_len;
  s.link = DrawLinkLimits(s.shape, random);
  s.routing = DrawRouting(s.short_queues, random);

  s.latency = random.Pick<Duration>({100us, 1ms, 5ms});
  s.step = random.Pick<Duration>({1ms, 5ms, 30ms});
  s.stall_odds = random.Pick({0, 0, 30, 300});
  s.tick_multiple = random.Pick({1, 2, 2, 3});

  s.num_requests = random.Between(4, 28);
  s.num_faults = random.Pick({0, 1, 1, 2, 3, 4, 8});
  s.first_arrival = random.Between(0s, 1s);
  s.arrival_span = s.step * random.Pick({2, 20, 60});
  return s;
}

NodeSpec Scenario::DrawNode(bool is_prefill, Random& random) const {
  NodeSpec spec;
  if (mixed_variants) spec.variant = random.Pick({kUsual, kUsual, kOtherNumerics, kOtherWeights});
  spec.on_shared_gpu = has_shared_gpu && !random.OneIn(5);
  EngineOptions& engine = spec.engine;
  engine.block_size = shape.block_size;
  engine.max_model_len = random.Pick({max_model_len, shorter_model_len});
  engine.num_kv_blocks = shape.BlocksFor(engine.max_model_len) * random.Pick({2, 3, 4, 8}) / 2;
  engine.max_num_seqs = random.Pick({1, 3, 16, 16});
  engine.max_num_batched_tokens = engine.max_num_seqs + random.Pick({3, 12, 48});
  engine.max_prompt_tokens_per_step = random.Pick({0, 0, 2});
  engine.enable_prefix_caching = !random.OneIn(8);
  engine.async_scheduling = !random.OneIn(3);
  engine.max_draft_rows = random.Pick({2, 64});
  spec.shape = shape;
  if (has_draft_networks && !random.OneIn(5)) {
    spec.speculation = DrawNetwork(is_prefill, random);
    spec.shape.kv_heads.push_back(1);
    spec.shape.draft_layers = 1;
    spec.shape.draft_head_size = shape.head_size;
  } else if (!is_prefill && random.OneIn(2)) {
    spec.speculation = DrawLookup(random);
  }
  spec.max_queued_requests = short_queues ? random.Between(1, 3) : 4096;
  spec.drain_timeout = random.OneIn(2) ? random.Between(0s, step * 20) : 300s;
  spec.stall_timeout = random.Pick<Duration>({1s, 60s});
  return spec;
}

std::string Scenario::Describe() const {
  return absl::StrFormat(
      "%d routers, %d prefill and %d decode nodes; %d requests, %d faults; context %d or %d, "
      "blocks "
      "of %d, %d layers; DNS %v, mixed fingerprints %v, short queues %v; %d failovers of %g s",
      num_routers, num_prefill, num_decode, num_requests, num_faults, max_model_len,
      shorter_model_len, shape.block_size, shape.num_layers(), uses_dns, mixed_variants,
      short_queues, routing.max_failovers, ToSeconds(routing.failover_timeout));
}

}  // namespace baton::sim
