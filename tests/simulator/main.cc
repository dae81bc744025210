// Runs many seeds of the simulator, or replays one with its trace.
#include <cstdint>
#include <iostream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_format.h"
#include "tests/simulator/simulation.h"

ABSL_FLAG(uint64_t, seed, 0, "The first seed");
ABSL_FLAG(uint64_t, count, 1, "How many seeds to run");
ABSL_FLAG(bool, trace, false, "Print each event of one seed");

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("simulates a cluster under faults");
  const bool has_operands = absl::ParseCommandLine(argc, argv).size() > 1;
  absl::InitializeLog();
  const uint64_t seed = absl::GetFlag(FLAGS_seed);
  const uint64_t count = absl::GetFlag(FLAGS_count);
  const bool trace = absl::GetFlag(FLAGS_trace);
  if (has_operands || count == 0 || (trace && count > 1)) {
    std::cerr << "usage: simulate [--seed=N] [--count=N | --trace]\n";
    return 2;
  }
  const baton::sim::Outcome outcome =
      trace ? baton::sim::Simulate(seed, baton::sim::Plant::kNone, &std::cout)
            : baton::sim::SimulateMany(seed, count);
  if (!outcome.failure.empty()) {
    std::cout << "FAILED: " << outcome.failure << '\n';
    return 1;
  }
  for (const auto& [path, times] : outcome.coverage) absl::PrintF("%14d %s\n", times, path);
  absl::PrintF("passed: seeds %d to %d\n", seed, seed + count - 1);
  return 0;
}
