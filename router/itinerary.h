// One choice's way through the decode nodes: where it has been, where it may go next, and how long
// it may wait.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "baton/internal/v1/node.pb.h"
#include "proto/fingerprint.h"
#include "router/placement_policy.h"
#include "router/routing_options.h"

namespace baton {

// Why an attempt ended before its reply did.
enum class Setback { kBusy, kDrain, kFailure };

// What the other choices of the same request are doing.
struct Siblings {
  bool running = false;  // One is with a node.
  bool begun = false;    // The client may have received something.
};

class Itinerary {
 public:
  // How long a waiting request keeps off a node. After a loss that is long enough for the router
  // to notice if the node is dead, so that one death counts once.
  static constexpr Duration kBusyPause = std::chrono::milliseconds(100);
  static constexpr Duration kLossPause = std::chrono::seconds(1);

  // `options` must outlive it.
  explicit Itinerary(const RoutingOptions& options) : options_(options) {}

  // What the next attempt at `job` needs, but for `resume_on`, and its wire::Job::id.
  Demand NextDemand(const wire::Job& job) const;
  std::string NextJobId(const wire::Job& job) const;

  // The next attempt begins. If that is a migration, returns its cause.
  std::optional<Setback> OnPlaced(const Placement& placement);
  // The attempt has produced a token, on a node with `fingerprint`. The reply began on `origin`.
  void OnToken(FingerprintDigest fingerprint, FingerprintDigest origin);
  // An error means that the request must end with it.
  absl::Status OnSetback(Setback setback, NodeId node, std::string_view reason, Deadline now);
  // No node takes the request now. OK means that it waits.
  absl::Status OnNoPlacement(NoPlacement why, Siblings siblings, Deadline now);

  // Whether a node had accepted the request and was lost to it.
  bool resumed() const { return !loss_.empty(); }
  int attempts() const { return attempts_; }
  int migrations() const { return migrations_; }
  bool unlike_numerics() const { return unlike_numerics_; }

 private:
  struct Avoided {
    NodeId node;
    Deadline until;
  };

  const RoutingOptions& options_;
  // Entries expire only while the request waits, so that a search tries each node once.
  std::vector<Avoided> avoided_;
  std::set<NodeId> drained_;
  std::optional<Deadline> wait_until_;
  std::string loss_;               // The latest one, in words.
  std::optional<Setback> moving_;  // From a loss to the next attempt.
  int attempts_ = 0;
  int failures_ = 0;
  int migrations_ = 0;
  bool unlike_pair_ = false;  // Of the latest attempt.
  bool unlike_numerics_ = false;
};

}  // namespace baton
