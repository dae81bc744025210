#include "bench/plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "bench/draws.h"

namespace baton::bench {
namespace {

// Enough for most of a run to be its steady state.
constexpr int kRequestsPerStream = 8;
constexpr int kRequestsWithNoLimit = 100;
constexpr double kMaxRunSeconds = 366 * 86400;

// A list of one holds for every run.
std::optional<double> ValueFor(int run, const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return values[values.size() == 1 ? 0 : run];
}

Load LoadOf(int run, const Options& options, bool timed) {
  Load load;
  if (const auto limit = ValueFor(run, options.max_concurrencies)) {
    load.max_concurrency = static_cast<int>(*limit);
  }
  const std::optional<double> rate = ValueFor(run, options.request_rates);
  if (rate && std::isfinite(*rate)) load.request_rate = rate;
  if (timed && !rate) load.trace_speed = ValueFor(run, options.trace_speeds).value_or(1);
  return load;
}

int DefaultRequests(const Load& load, const Workload& workload) {
  return workload.size().value_or(load.max_concurrency ? kRequestsPerStream * *load.max_concurrency
                                                       : kRequestsWithNoLimit);
}

// Every rate stretches the same draws, so the runs of a sweep have the same bursts.
std::vector<double> PoissonArrivals(int count, double rate, int seed) {
  Draws draws(seed, Draws::Purpose::kArrivals);
  std::vector<double> times(count);
  for (int i = 1; i < count; ++i) times[i] = times[i - 1] - std::log1p(-draws.Fraction());
  // Given their number, Poisson arrivals may be scaled to any span. This one makes the rate exact,
  // where chance would miss it by a tenth in 100 requests.
  const double stretch = count > 1 ? (count - 1) / rate / times.back() : 0;
  for (double& time : times) time *= stretch;
  return times;
}

}  // namespace

std::string Describe(const Load& load) {
  std::vector<std::string> parts;
  if (load.request_rate) parts.push_back(absl::StrCat(*load.request_rate, " requests/s"));
  if (load.trace_speed) parts.push_back(absl::StrCat("trace speed ", *load.trace_speed));
  if (load.max_concurrency) parts.push_back(absl::StrCat("concurrency ", *load.max_concurrency));
  return parts.empty() ? "all at once" : absl::StrJoin(parts, ", ");
}

absl::StatusOr<std::vector<RunPlan>> PlanRuns(const Options& options, const Workload& workload) {
  const std::vector<double> times = workload.Times();
  if (!times.empty() && options.num_prompts > times.size()) {
    return absl::InvalidArgumentError(absl::StrCat("--num-prompts is ", options.num_prompts,
                                                   ", but the trace has ", times.size()));
  }
  std::vector<RunPlan> plans(std::max({size_t{1}, options.max_concurrencies.size(),
                                       options.request_rates.size(), options.trace_speeds.size()}));
  for (int run = 0; run < plans.size(); ++run) {
    RunPlan& plan = plans[run];
    plan.round = kWarmUpRound + 1 + run;
    plan.load = LoadOf(run, options, !times.empty());
    plan.requests =
        options.num_prompts > 0 ? options.num_prompts : DefaultRequests(plan.load, workload);
    if (plan.load.request_rate) {
      plan.arrivals =
          PoissonArrivals(plan.requests, *plan.load.request_rate, options.workload.seed);
    } else if (plan.load.trace_speed) {
      plan.arrivals.assign(times.begin(), times.begin() + plan.requests);
      for (double& time : plan.arrivals) time /= *plan.load.trace_speed;
    }
    if (!plan.arrivals.empty() && plan.arrivals.back() > kMaxRunSeconds) {
      return absl::InvalidArgumentError(
          absl::StrCat("the run would take over a year at ", Describe(plan.load)));
    }
  }
  return plans;
}

}  // namespace baton::bench
