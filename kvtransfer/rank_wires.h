// One rank's wires, of which it has one for each of its node's links.
#pragma once

#include <functional>

#include "kvtransfer/link_actions.h"

namespace baton::handoff {

// For a loop's thread. Destroy it after the loop has stopped.
class RankWires {
 public:
  // Gets the answers that link_actions.h promises, on the loop and never inside Perform().
  using Report = std::function<void(LinkEpoch, const WireEvent&)>;

  virtual ~RankWires() = default;

  // Does not block.
  virtual void Perform(const WireAction& action) = 0;
};

}  // namespace baton::handoff
