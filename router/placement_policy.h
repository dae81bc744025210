// Which nodes serve a request: a pure function of a snapshot. docs/placement.md gives the reasons.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

namespace baton {

// Names a node inside one router, and never another one later.
using NodeId = int;

enum class RoutingPolicy { kCacheAware, kLeastLoaded, kRoundRobin };
enum class Disaggregate { kAlways, kAuto };

struct PlacementOptions {
  RoutingPolicy routing_policy = RoutingPolicy::kCacheAware;
  Disaggregate disaggregate = Disaggregate::kAlways;
};

// The two parts of a fingerprint, in a form that is quick to compare. Valid in this process only.
struct FingerprintDigest {
  uint64_t model = 0;
  uint64_t numerics = 0;

  bool operator==(const FingerprintDigest&) const = default;
};

// One attempt at a request.
struct Demand {
  // The tokens whose KV must exist before the next one: the prompt and any earlier output.
  int known_tokens = 0;
  // The prompt and the longest output together.
  int total_tokens = 0;
  // For a stream that has begun. The model must be the same, and the same numerics are preferred.
  std::optional<FingerprintDigest> resume_on;
  // An earlier attempt lost its node. Nodes keep room for such jobs beyond a full queue.
  bool resumed = false;
  // Nodes of either role not to use.
  std::vector<NodeId> excluded;
};

// A node that takes requests. Its load includes what this router has sent since the last report.
struct NodeSnapshot {
  NodeId id = 0;
  FingerprintDigest fingerprint;
  bool allows_unlike_numerics = false;
  int max_model_len = 0;
  bool full = false;
  // The latest job to arrive was another router's.
  bool foreign = false;
  // How many of the demand's known tokens the node caches, or is about to.
  int cached_tokens = 0;

  int sequences = 0;  // Running and waiting.
  int64_t queued_tokens = 0;
  // The pool, and what is left of it once every waiting sequence has its blocks: perhaps negative.
  int64_t pool_tokens = 0;
  int64_t free_tokens = 0;

  // As in wire::Costs.
  double step_seconds = 0;
  double row_seconds = 0;
  double handoff_seconds = 0;

  // For a decode node: the prefill nodes that it cannot reach.
  std::span<const NodeId> unreachable;
  // The router's count of placements when it last chose this node, or 0.
  uint64_t last_turn = 0;
};

struct ClusterSnapshot {
  std::vector<NodeSnapshot> prefill;
  std::vector<NodeSnapshot> decode;
};

struct Placement {
  NodeId decode = 0;
  std::optional<NodeId> prefill;  // Without one, the decode node computes the prompt.
  FingerprintDigest fingerprint;  // The decode node's.
  bool unlike_numerics = false;   // Whether the prefill node's differs.
};

enum class NoPlacement {
  kNoneUp,     // No decode node (of the model to resume on) takes requests.
  kNeverFits,  // Some do, but none has a context of Demand::total_tokens.
  kAllFull,    // Some have, but each is full or excluded.
};

using PlacementResult = std::variant<Placement, NoPlacement>;

// `salt` decides among nodes that are about as good. It must differ between requests and between
// routers, or routers that see the same reports all choose the same node.
PlacementResult Place(const ClusterSnapshot& cluster, const Demand& demand,
                      const PlacementOptions& options, uint64_t salt);

}  // namespace baton
