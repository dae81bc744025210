// Turns a node's state and the changes of its cache into one stream of statuses for each router.
// Changes are merged until a router's next status, so what is kept for a router is bounded by the
// pool however long it waits. It has no thread or clock.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "base/block_hash.h"
#include "base/clock.h"
#include "base/stream_id.h"
#include "baton/internal/v1/node.pb.h"
#include "proto/fingerprint.h"

namespace baton {

class StatusFeed {
 public:
  // The least time between two statuses that a router did not ask for.
  static constexpr Duration kMinGap = std::chrono::milliseconds(50);
  // Further arrivals go unreported, so a router counts those jobs twice until they end.
  static constexpr size_t kMaxArrivals = 8192;

  struct Sources {
    // The parts of a status that never change, and those that are sent whole each time.
    wire::NodeStatus identity;
    std::function<wire::NodeStatus(Deadline now)> state;
    std::function<std::vector<BlockKey>()> cached_keys;
    std::function<size_t(StreamId)> unsent;
  };
  struct Write {
    StreamId id;
    wire::NodeStatus message;
  };

  explicit StatusFeed(Sources sources) : sources_(std::move(sources)) {}

  // The router has written and is owed an answer. Its first one holds the whole cache.
  void OnAsked(StreamId id) { routers_[id].owed = true; }
  void SetAccepted(StreamId id, bool accepted) { routers_[id].accepted = accepted; }
  void OnEnd(StreamId id) { routers_.erase(id); }

  // A key's changes alternate between true and false.
  void OnCacheChange(BlockKey key, bool cached);
  void OnArrived(const std::string& job_id);
  // The state has changed in a way that cannot wait for the gap.
  void Hurry();
  // The queue is not full. A router that was last told otherwise refuses requests until it hears,
  // so it does not wait for the gap. Call it as often as is convenient.
  void OnRoom();

  // The statuses that are due. A router that has not taken its earlier ones gets none.
  std::vector<Write> Publish(Deadline now);

  int num_routers() const { return static_cast<int>(routers_.size()); }
  // Some router watches, and every one that does can use this node.
  bool accepted() const;

 private:
  struct Router {
    bool accepted = false;
    bool owed = false;
    bool told_full = false;
    Deadline next_look = Deadline::min();
    std::optional<std::string> state;  // As last sent, serialized. Empty before the first status.
    absl::btree_map<BlockKey, bool> changes;
    std::vector<std::string> arrivals;
  };

  wire::NodeStatus Compose(const wire::NodeStatus& state, Router& router) const;

  const Sources sources_;
  std::map<StreamId, Router> routers_;
};

}  // namespace baton
