// `baton bench`, which bench/ implements.
#pragma once

#include "absl/status/status.h"
#include "bench/options.h"

namespace baton {

// Takes the API key from $OPENAI_API_KEY. SIGINT and SIGTERM end it with the results so far.
absl::Status RunBench(bench::Options options);

}  // namespace baton
