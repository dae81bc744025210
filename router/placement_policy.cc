#include "router/placement_policy.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"

namespace baton {
namespace {

// Every cost is in queued tokens: it is as bad as waiting for that many to be computed.

// Computing a token that another node caches delays this request, those behind it, and evicts.
constexpr double kComputeWeight = 12;
// Receiving a token's KV that another decode node caches.
constexpr double kTransferWeight = 0.25;
// A decode node's steps slow with the KV that they read and with their rows.
constexpr double kHeldWeight = 0.25;
constexpr double kSequenceCost = 256;
// A token that has no block yet waits for whole replies to end.
constexpr double kShortageWeight = 64;

// Routers that each keep to the nodes they used last divide the cluster among them without a word,
// and seldom pick the same idle node at once. In units of Cost::doubt.
constexpr double kForeignWeight = 1;

// How many nodes a placement compares, beside those that cache more of the prompt. However good a
// node of n looks in a report, routers send it only about kSampleSize / n of their new prompts.
constexpr int kSampleSize = 8;

using Candidates = std::vector<const NodeSnapshot*>;

// SplitMix64. The standard distributions differ between libraries, and their engines seed slowly.
class Chance {
 public:
  explicit Chance(uint64_t seed) : state_(seed) {}

  // In [0, 1).
  double Uniform() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return ((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
  }
  int Below(int limit) { return static_cast<int>(Uniform() * limit); }

 private:
  uint64_t state_;
};

// The last token is always computed, for its logits.
int Uncached(const NodeSnapshot& node, const Demand& demand) {
  return std::max(demand.known_tokens - node.cached_tokens, 1);
}

template <typename Predicate>
Candidates Select(const std::vector<NodeSnapshot>& nodes, const Predicate& predicate) {
  Candidates selected;
  selected.reserve(nodes.size());
  for (const NodeSnapshot& node : nodes) {
    if (predicate(node)) selected.push_back(&node);
  }
  return selected;
}

bool IsOpen(const NodeSnapshot& node, const Demand& demand) {
  return (!node.full || demand.resumed) && !absl::c_linear_search(demand.excluded, node.id);
}

std::variant<Candidates, NoPlacement> DecodeCandidates(const ClusterSnapshot& cluster,
                                                       const Demand& demand) {
  Candidates nodes = Select(cluster.decode, [&](const NodeSnapshot& node) {
    return !demand.resume_on || node.fingerprint.model == demand.resume_on->model;
  });
  if (nodes.empty()) return NoPlacement::kNoneUp;
  std::erase_if(nodes, [&](auto* node) { return node->max_model_len < demand.total_tokens; });
  if (nodes.empty()) return NoPlacement::kNeverFits;
  // Other numerics change the tokens, so a stream had better wait for a busy node with its own.
  const auto unlike = [&](auto* node) { return node->fingerprint != *demand.resume_on; };
  if (demand.resume_on && !absl::c_all_of(nodes, unlike)) std::erase_if(nodes, unlike);
  std::erase_if(nodes, [&](auto* node) { return !IsOpen(*node, demand); });
  if (nodes.empty()) return NoPlacement::kAllFull;
  return nodes;
}

bool CanPrefill(const NodeSnapshot& node, const Demand& demand) {
  return IsOpen(node, demand) && node.max_model_len > demand.known_tokens;
}

bool CanPair(const NodeSnapshot& prefill, const NodeSnapshot& decode) {
  const bool waived = prefill.allows_unlike_numerics && decode.allows_unlike_numerics;
  return prefill.fingerprint.model == decode.fingerprint.model &&
         (waived || prefill.fingerprint == decode.fingerprint) &&
         !absl::c_linear_search(decode.unreachable, prefill.id);
}

// A random kSampleSize of `nodes`, and any other that caches more than one of those.
void Sample(Candidates& nodes, Chance& chance) {
  const int size = std::min<int>(kSampleSize, nodes.size());
  int least_cached = std::numeric_limits<int>::max();
  for (int i = 0; i < size; ++i) {
    std::swap(nodes[i], nodes[i + chance.Below(nodes.size() - i)]);
    least_cached = std::min(least_cached, nodes[i]->cached_tokens);
  }
  const auto no_better = [&](auto* node) { return node->cached_tokens <= least_cached; };
  nodes.erase(std::remove_if(nodes.begin() + size, nodes.end(), no_better), nodes.end());
}

struct Cost {
  double known = 0;
  // What the request adds to the node's load. Another router may have just sent one like it, so
  // nodes that differ by less than this are chosen among by chance.
  double doubt = 0;
};

Cost PrefillCost(const NodeSnapshot& node, const Demand& demand) {
  const double uncached = Uncached(node, demand);
  return {node.queued_tokens + kComputeWeight * uncached, uncached};
}

Cost DecodeCost(const NodeSnapshot& node, const Demand& demand, const Candidates& prefills) {
  const bool receives =
      absl::c_any_of(prefills, [&](auto* other) { return CanPair(*other, node); });
  const double uncached_weight = receives ? kTransferWeight : kComputeWeight;
  const double held = node.pool_tokens - node.free_tokens;
  const double shortage = std::max<int64_t>(demand.known_tokens - node.free_tokens, 0);
  return {node.queued_tokens + uncached_weight * Uncached(node, demand) + kHeldWeight * held +
              kSequenceCost * node.sequences + kShortageWeight * shortage,
          (receives ? kHeldWeight : 1) * Uncached(node, demand)};
}

double Draw(Cost cost, const NodeSnapshot& node, Chance& chance) {
  return cost.known + cost.doubt * (chance.Uniform() + kForeignWeight * node.foreign);
}

template <typename CostOf>
const NodeSnapshot* Choose(Candidates nodes, RoutingPolicy policy, Chance& chance,
                           const CostOf& cost_of) {
  const bool in_turn = policy == RoutingPolicy::kRoundRobin;
  if (!in_turn) Sample(nodes, chance);
  const NodeSnapshot* best = nodes.front();
  double lowest = std::numeric_limits<double>::infinity();
  for (const NodeSnapshot* node : nodes) {
    const double drawn =
        in_turn ? node->last_turn + chance.Uniform() : Draw(cost_of(*node), *node, chance);
    if (drawn < lowest) std::tie(best, lowest) = std::pair(node, drawn);
  }
  return best;
}

double FirstTokenSeconds(const NodeSnapshot& node, const Demand& demand) {
  return node.step_seconds + (node.queued_tokens + Uncached(node, demand)) * node.row_seconds;
}

// Whether computing the prompt on `decode` is no worse for the first token and for the gaps
// between tokens. A handoff puts one gap in this stream; local rows put one in every running one.
bool LocalIsBetter(const NodeSnapshot& decode, const NodeSnapshot& prefill, const Demand& demand) {
  if (decode.row_seconds <= 0 || prefill.row_seconds <= 0) return false;
  const double stall_seconds =
      decode.sequences == 0
          ? 0
          : (decode.queued_tokens + Uncached(decode, demand)) * decode.row_seconds;
  return FirstTokenSeconds(decode, demand) <= FirstTokenSeconds(prefill, demand) &&
         stall_seconds <= decode.handoff_seconds;
}

}  // namespace

PlacementResult Place(const ClusterSnapshot& cluster, const Demand& demand,
                      const PlacementOptions& options, uint64_t salt) {
  std::variant<Candidates, NoPlacement> decodes = DecodeCandidates(cluster, demand);
  if (const auto* refusal = std::get_if<NoPlacement>(&decodes)) return *refusal;
  Candidates prefills =
      Select(cluster.prefill, [&](const NodeSnapshot& node) { return CanPrefill(node, demand); });

  Chance chance(salt);
  const NodeSnapshot& decode =
      *Choose(std::get<Candidates>(std::move(decodes)), options.routing_policy, chance,
              [&](const NodeSnapshot& node) { return DecodeCost(node, demand, prefills); });
  Placement placement{.decode = decode.id, .fingerprint = decode.fingerprint};

  std::erase_if(prefills, [&](auto* node) { return !CanPair(*node, decode); });
  if (prefills.empty()) return placement;
  const auto unlike = [&](auto* node) { return node->fingerprint != decode.fingerprint; };
  if (demand.resume_on && !absl::c_all_of(prefills, unlike)) std::erase_if(prefills, unlike);
  const NodeSnapshot& prefill =
      *Choose(std::move(prefills), options.routing_policy, chance,
              [&](const NodeSnapshot& node) { return PrefillCost(node, demand); });
  if (options.disaggregate == Disaggregate::kAlways || !LocalIsBetter(decode, prefill, demand)) {
    placement.prefill = prefill.id;
    placement.unlike_numerics = unlike(&prefill);
  }
  return placement;
}

}  // namespace baton
