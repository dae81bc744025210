// How the ranks of one node exchange bytes during a forward pass.
//
// These are ops like a Backend's: they run in the same order as its own, on its memory, and may be
// recorded with them. They never compute, so every sum is a local one in rank order. Every rank
// makes the same calls with the same sizes. A call waits for its peers without limit, and whoever
// watches the ranks ends the process if one is lost.
#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// A call is among the ranks that differ only along one axis of the RankLayout, in their order.
enum class Axis : uint8_t { kTensor, kContext };

class Collectives {
 public:
  virtual ~Collectives() = default;

  // `parts` gets each rank's `part` in turn, of `bytes` each. `part` may be its own place there.
  virtual void AllGather(Axis axis, const void* part, void* parts, size_t bytes) = 0;
  // Part j of rank i's `from` becomes part i of rank j's `to`. The two do not overlap.
  virtual void AllToAll(Axis axis, const void* from, void* to, size_t bytes) = 0;
};

}  // namespace baton
