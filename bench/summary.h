// The figures of one run. docs/bench.md defines each.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/driver.h"
#include "bench/options.h"

namespace baton::bench {

struct Distribution {
  double mean = 0;
  double median = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
};

// Percentiles are interpolated, as NumPy's are. Nothing, if there are no values.
std::optional<Distribution> DistributionOf(std::vector<double> values);

// Work done in a span of time.
struct Throughput {
  double seconds = 0;
  int requests = 0;
  int64_t prompt_tokens = 0;
  int64_t output_tokens = 0;

  double PerSecond(double amount) const { return seconds > 0 ? amount / seconds : 0; }
};

struct Failure {
  std::string cause;
  int count = 0;
};

// Failed requests count in `failed` and `failures`, and in the length of the run, and nowhere else.
struct Summary {
  Throughput whole;
  // Without the ramp up and the tail. Nothing, if too little of the run lies between them.
  std::optional<Throughput> steady;
  std::optional<int> good_requests;  // If there are limits.
  int failed = 0;
  std::vector<Failure> failures;  // Commonest first.
  int64_t cached_tokens = 0;
  int short_replies = 0;
  int replies_without_usage = 0;
  // In milliseconds.
  std::optional<Distribution> ttft, tpot, itl, e2el, send_delay;

  std::optional<double> Goodput() const {
    return good_requests ? std::optional(whole.PerSecond(*good_requests)) : std::nullopt;
  }
  std::optional<double> SteadyOutputRate() const {
    return steady ? std::optional(steady->PerSecond(steady->output_tokens)) : std::nullopt;
  }
};

// `exchanges` are in the order sent.
Summary Summarize(std::span<const Exchange> exchanges, const LatencyLimits& limits);

inline double Milliseconds(Duration duration) { return ToSeconds(duration) * 1000; }

}  // namespace baton::bench
