// A whole benchmark: the warm-up, each run, and the reports.
#pragma once

#include <atomic>
#include <cstdio>
#include <ostream>

#include "absl/status/status.h"
#include "bench/client.h"
#include "bench/options.h"

namespace baton::bench {

struct Console {
  std::ostream& results;
  std::FILE* progress;
  // Another thread sets it to end the benchmark early, with the results so far.
  const std::atomic<bool>& interrupted;
};

// `client` is new. The files are written again after each
// run. An error if any request failed, or on an interruption.
absl::Status RunBenchmark(const Options& options, Client& client, const Console& console);

}  // namespace baton::bench
