// The prefill nodes that a decode node has failed to reach. Each request sent to a silent one waits
// seconds before it is computed here, so after a failure none is sent for a while, and then one
// goes first as a trial. It has no thread or clock.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace baton {

class PrefillBackoff {
 public:
  // The delay doubles with each failure, until a handoff is completed.
  static constexpr Duration kFirstDelay = std::chrono::seconds(1);
  static constexpr Duration kMaxDelay = std::chrono::seconds(30);

  // Whether a handoff may begin now. If so, it may be the trial.
  bool TryBegin(const std::string& address, Deadline now);

  void OnLinked(const std::string& address, Deadline now);
  void OnCompleted(const std::string& address) { peers_.erase(address); }
  // The failures of handoffs that were under way together count as one.
  void OnUnreachable(const std::string& address, Deadline now);

  // Forgets the addresses that nobody has named for long.
  void Prune(Deadline now);
  // Those that TryBegin() would refuse, in order.
  std::vector<std::string> Unreachable(Deadline now) const;

 private:
  enum class State : uint8_t { kWaiting, kOnTrial, kLinked };
  struct Peer {
    State state = State::kLinked;
    Duration delay{};
    Deadline until;
  };

  std::map<std::string, Peer> peers_;
};

}  // namespace baton
