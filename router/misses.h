// The demands that found no node in one pass over the waiting choices. They answer for all that are
// no smaller, so that a long queue costs few placements.
#pragma once

#include <optional>
#include <vector>

#include "router/placement_policy.h"

namespace baton {

class Misses {
 public:
  std::optional<NoPlacement> Find(const Demand& demand) const {
    for (const Miss& miss : misses_) {
      if (miss.resume_on == demand.resume_on && miss.resumed == demand.resumed &&
          miss.total_tokens <= demand.total_tokens) {
        return miss.why;
      }
    }
    return std::nullopt;
  }

  void Add(const Demand& demand, NoPlacement why) {
    if (demand.excluded.empty()) {
      misses_.push_back({demand.resume_on, demand.resumed, demand.total_tokens, why});
    }
  }

 private:
  struct Miss {
    std::optional<FingerprintDigest> resume_on;
    bool resumed;
    int total_tokens;
    NoPlacement why;
  };

  std::vector<Miss> misses_;
};

}  // namespace baton
