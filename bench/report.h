// What a benchmark has measured so far.
#pragma once

#include <string>
#include <vector>

#include "bench/driver.h"
#include "bench/options.h"
#include "bench/plan.h"
#include "bench/summary.h"

namespace baton::bench {

struct RunResult {
  Load load;
  Summary summary;
  double client_cpu_seconds = 0;
  std::vector<Exchange> exchanges;  // Only with `save_detailed`.
};

struct Report {
  Options options;  // With the model and the vocabulary size filled in.
  std::string date;
  std::vector<RunResult> runs;
  bool interrupted = false;

  const std::string& server() const {
    const ClientOptions& client = options.client;
    return client.protocol == Protocol::kGrpc ? client.address : client.base_url;
  }
};

}  // namespace baton::bench
