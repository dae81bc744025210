// When `baton serve` starts a child again.
#pragma once

#include <chrono>
#include <optional>

#include "base/clock.h"

namespace baton {

// For one child. Has no clock.
class RestartPolicy {
 public:
  static constexpr Duration kFirstDelay = std::chrono::milliseconds(250);
  static constexpr Duration kLongestDelay = std::chrono::seconds(16);
  // A run this long was no part of a crash loop.
  static constexpr Duration kSteadyRun = std::chrono::seconds(60);
  static constexpr int kMaxFailedStarts = 4;

  // How long to wait after a run of `lifetime`: twice as long each time, until a run is steady.
  // Nothing once kMaxFailedStarts runs in a row have ended before they `served`.
  std::optional<Duration> OnExit(bool served, Duration lifetime);

 private:
  Duration delay_ = kFirstDelay;
  int failed_starts_ = 0;
};

}  // namespace baton
