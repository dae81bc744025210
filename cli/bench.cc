#include "cli/bench.h"

#include <atomic>
#include <cstdlib>
#include <iostream>

#include "bench/benchmark.h"
#include "bench/grpc_client.h"
#include "bench/openai_client.h"
#include "cli/process_setup.h"

namespace baton {

absl::Status RunBench(const bench::Options& options) {
  std::atomic<bool> interrupted = false;
  const StopSignalHandler on_signal([&](int /*signal*/) {
    // The first signal goes unheard while a silent server is asked for its model.
    if (interrupted.exchange(true)) std::_Exit(EXIT_FAILURE);
  });
  const auto client = options.client.protocol == bench::Protocol::kGrpc
                          ? bench::MakeGrpcClient(options.client)
                          : bench::MakeOpenAiClient(options.client);
  return bench::RunBenchmark(options, *client, {std::cout, stderr, interrupted});
}

}  // namespace baton
