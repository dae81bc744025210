// `baton bench`, which bench/ implements.
#pragma once

#include "absl/status/status.h"
#include "bench/options.h"

namespace baton {

// SIGINT and SIGTERM end it with the results so far.
absl::Status RunBench(const bench::Options& options);

}  // namespace baton
