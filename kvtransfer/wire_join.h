// Makes one link's wires, at all of a node's ranks, answer as a single wire would.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "kvtransfer/link_actions.h"

namespace baton::handoff {

class WireJoin {
 public:
  explicit WireJoin(int ranks) : ranks_(ranks) {}

  // Takes one rank's event. A failure is returned at once, and anything else when the last rank has
  // reported it. So a copy's answer is still a fence.
  std::optional<WireEvent> Add(const WireEvent& event);

 private:
  struct Partial {
    WireEvent event;
    int ranks = 0;
  };

  int ranks_;
  std::map<std::pair<size_t, uint64_t>, Partial> partials_;  // By kind and sequence number.
};

}  // namespace baton::handoff
