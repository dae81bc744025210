// Which nodes are up, learnt from one Watch stream to each. Part of RouterCore.
//
// A list only adds peers: one is forgotten when it is both unlisted and disconnected. A node gets a
// new NodeId each time that it comes up, because it may be another process.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/clock.h"
#include "router/discovery.h"
#include "router/peer.h"
#include "router/placer.h"
#include "router/router_actions.h"

namespace baton {

class Membership {
 public:
  static constexpr Duration kHeartbeatPeriod = std::chrono::seconds(1);
  static constexpr Duration kSilenceLimit = std::chrono::seconds(4);
  static constexpr Duration kReopenDelay = std::chrono::milliseconds(200);

  // A node has gone down or stalled, so its requests will not finish there.
  struct Loss {
    NodeId node;
    std::string reason;
    bool draining;
  };
  struct Changes {
    bool any = false;  // Some node has come, gone or changed its state.
    std::vector<Loss> losses;
  };

  // `required` is as in RouterCore. Tells `placer` of the usable nodes and appends to `actions`,
  // which must both outlive it.
  Membership(wire::Fingerprint required, Placer& placer, RouterActions& actions);

  void OnListed(const std::set<Listing>& listed, Deadline now);
  // Several times in a kReopenDelay.
  void OnTick(Deadline now);
  void OnStatus(StreamId watch, wire::NodeStatus status, Deadline now);
  void OnWatchEnd(StreamId watch, const absl::Status& status, Deadline now);

  // Those since the previous call.
  Changes TakeChanges() { return std::exchange(changes_, {}); }

  // Null unless the node is up.
  const Peer* Find(NodeId id) const;
  const std::map<Listing, Peer>& peers() const { return peers_; }

 private:
  Peer* OfWatch(StreamId watch);
  absl::Status CheckUsable(const Peer& peer, const wire::NodeStatus& status) const;
  void Advance(Peer& peer, Deadline now);
  void Heartbeat(Peer& peer, Deadline now);
  void MarkUp(Peer& peer, const wire::NodeStatus& status);
  void Update(Peer& peer, wire::NodeStatus status, Deadline now);
  void CloseWatch(Peer& peer, std::string_view reason, Deadline now);
  void Lose(const Peer& peer, std::string_view verb, std::string_view reason);
  void ForgetTheGone();
  // Notes a new state, and tells the decode nodes at once which prefill nodes they may now use.
  void Announce(const Peer& changed, Deadline now);
  void Log(const Peer& peer, std::string_view verb, std::string_view detail, bool warning = true);

  const wire::Fingerprint required_;
  Placer& placer_;
  RouterActions& actions_;
  std::map<Listing, Peer> peers_;
  absl::flat_hash_map<StreamId, Peer*> by_watch_;
  absl::flat_hash_map<NodeId, Peer*> by_id_;
  Changes changes_;
  std::optional<Deadline> last_tick_;
  StreamId next_watch_ = 1;
  NodeId next_id_ = 1;
};

}  // namespace baton
