// The prefill nodes that a decode node cannot reach. A request sent to a silent one would wait
// seconds before it is computed here, so none is sent until there is reason to think that it would
// arrive. It has no thread or clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace baton {

class PrefillBackoff {
 public:
  static constexpr Duration kFirstDelay = std::chrono::seconds(1);
  static constexpr Duration kMaxDelay = std::chrono::seconds(30);

  // A node is out of reach from a link's failure until a link is up, or nobody tries any more.
  void OnLinkChanged(const std::string& address, bool up, Deadline now);

  // A link can come up and still carry no handoff. So each such failure also keeps its node out of
  // reach for a delay, which doubles until a handoff is completed. Failures within it count as one.
  void OnHandoffFailed(const std::string& address, Deadline now);
  void OnHandoffCompleted(const std::string& address);

  // Forgets the addresses that have not failed for long.
  void Prune(Deadline now);

  bool IsUnreachable(const std::string& address, Deadline now) const;
  // In order.
  std::vector<std::string> Unreachable(Deadline now) const;

 private:
  struct Peer {
    Deadline down_until;
    Deadline delayed_until;
    Duration delay{};

    Deadline until() const { return std::max(down_until, delayed_until); }
  };

  std::map<std::string, Peer> peers_;
};

}  // namespace baton
