// What goes into a run beside its seed, and what comes out.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace baton::sim {

// A bug to put into the simulator's drivers, to show that the checks find its kind.
enum class Plant : uint8_t {
  kNone,
  kEarlyFree,   // A cancelled transfer is reported done at once, ahead of its fence.
  kLostWakeUp,  // The engine is not settled after a transfer has ended.
  kStaleBlock,  // A rare piece of KV is reported in place, and was not copied.
};

// How often each path was reached, by a name that is a string literal.
using Coverage = std::map<std::string_view, int64_t>;

struct Outcome {
  std::string failure;  // The first check that failed, or nothing.
  Coverage coverage;
};

}  // namespace baton::sim
