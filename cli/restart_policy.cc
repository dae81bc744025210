#include "cli/restart_policy.h"

#include <algorithm>
#include <utility>

namespace baton {

std::optional<Duration> RestartPolicy::OnExit(bool served, Duration lifetime) {
  failed_starts_ = served ? 0 : failed_starts_ + 1;
  if (failed_starts_ >= kMaxFailedStarts) return std::nullopt;
  if (lifetime >= kSteadyRun) delay_ = kFirstDelay;
  return std::exchange(delay_, std::min(2 * delay_, kLongestDelay));
}

}  // namespace baton
