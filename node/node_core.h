// What a node of either role decides beside its requests: what it tells the routers, which callers
// it gives up on, whether it is healthy, and when it may exit.
//
// A plain state machine. After each event, of the core or of the role, the driver settles the
// engine. Once that has settled, it carries out the core's actions and then the role's.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "node/callers.h"
#include "node/engine.h"
#include "node/intake.h"
#include "node/role.h"
#include "node/status_feed.h"

namespace baton {

class NodeCore {
 public:
  static constexpr Duration kTickPeriod = std::chrono::milliseconds(100);

  struct Options {
    std::string name;
    wire::Role role = wire::ROLE_DECODE;
    wire::Fingerprint fingerprint;
    int vocab_size = 0;
    int num_layers = 0;
    // These three are NodeOptions'.
    int max_queued_requests = 0;
    Duration drain_timeout{};
    Duration stall_timeout{};
    // The messages that were written to a call or a watch and that the network has yet to take.
    std::function<size_t(StreamId)> unsent_replies = [](StreamId) { return size_t{0}; };
    std::function<size_t(StreamId)> unsent_statuses = [](StreamId) { return size_t{0}; };
    // For a drained node whose last KV may not have arrived yet. It is called until it returns
    // true.
    std::function<bool()> close_links = [] { return true; };
  };

  using WriteStatus = StatusFeed::Write;
  // These two end a stream at once, whatever is still unsent on it.
  struct CutWatch {
    StreamId id;
    absl::Status status;
  };
  struct CutCall {
    StreamId id;
    absl::Status status;
  };
  using Action = std::variant<WriteStatus, CutWatch, CutCall, GuideOrder>;

  NodeCore(Options options, Engine& engine, MetricRegistry& registry, NodeMetrics& metrics);

  // Make the role from context(), and attach it before the first event.
  RoleContext context();
  void Attach(Role& role) { role_ = &role; }

  // Node.Watch streams. `peer` names the connection, which a router's watch and calls share.
  void OnWatchOpened(StreamId id, std::string peer, Instant now);
  void OnWatch(StreamId id, const wire::WatchRequest& request, Instant now);
  void OnWatchEnd(StreamId id);
  // The streams of the role's own service. Each is closed once, after its last message has left.
  void OnCallOpened(StreamId id, std::string peer, Instant now);
  void OnCallClosed(StreamId id);
  // The answer to a GuideOrder.
  void OnGuide(SequenceId id, absl::StatusOr<grammar::Guide> guide);
  // Also ticks the role.
  void OnTick(Instant now);

  // Refuses new requests and lets the others finish. Those still open shortly before drain_timeout
  // end with ABORTED, so that they go on elsewhere. A second call does nothing.
  void Drain(Instant now);

  std::vector<Action> TakeActions(Instant now);

  // The process may exit.
  bool drained() const { return drained_; }
  // No router would be left without nodes if this one replaced another.
  bool accepted() const { return feed_.accepted(); }
  // Health lapses at this time, unless later events move it. So a stuck driver fails it too.
  Deadline healthy_until() const;

 private:
  struct DrainPlan {
    Deadline hand_back;
    Deadline exit;
    Deadline last_busy;
  };

  void CutFaultyCallers(Deadline now);
  void CheckProgress(Deadline now);
  void AdvanceDrain(Deadline now);
  void HandBack();
  void OnStateChange();
  wire::NodeStatus State(Deadline now) const;

  const Options options_;
  Engine& engine_;
  MetricRegistry& registry_;
  NodeMetrics& metrics_;
  Role* role_ = nullptr;
  Intake intake_;
  StatusFeed feed_;
  Callers callers_;
  std::optional<Deadline> last_tick_;
  std::optional<DrainPlan> drain_;
  bool drained_ = false;
  bool stalled_ = false;
  std::vector<Action> actions_;
};

}  // namespace baton
