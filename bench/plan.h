// When the requests of each run are sent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/options.h"
#include "bench/workload.h"

namespace baton::bench {

// With neither a rate nor a speed, every request is due at the start.
struct Load {
  std::optional<int> max_concurrency;
  std::optional<double> request_rate;  // Finite.
  std::optional<double> trace_speed;
};

// Such as "4 requests/s, concurrency 16".
std::string Describe(const Load& load);

struct RunPlan {
  int round = kWarmUpRound;
  Load load;
  int requests = 0;
  // [requests] rising seconds from the start, or empty if all are due at once.
  std::vector<double> arrivals;
};

// One run, or one for each value of the sweep.
absl::StatusOr<std::vector<RunPlan>> PlanRuns(const Options& options, const Workload& workload);

}  // namespace baton::bench
