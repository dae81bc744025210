// Prints the hit rate and goodput of each placement policy on a trace, as a Markdown table.
// docs/placement.md has the method.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "tests/traces/cluster_model.h"

ABSL_FLAG(int, prefill_nodes, 5, "Prefill nodes");
ABSL_FLAG(int, decode_nodes, 3, "Decode nodes");
ABSL_FLAG(int, routers, 4, "Routers, among which requests are spread at random");
ABSL_FLAG(int, runs, 1, "Runs to average for each row. They differ in which router gets a request");
ABSL_FLAG(int, pool_tokens, baton::h100::kPoolTokens, "The KV pool of each node");
ABSL_FLAG(double, busy, 0.7, "Add load until prefill nodes are this busy under cache-aware");
ABSL_FLAG(double, seconds, 3600, "How much to simulate, at most the trace's length");
ABSL_FLAG(double, warm_up_seconds, 120, "How much of that is not counted");
ABSL_FLAG(double, report_seconds, 0.05, "The time between a node's reports, and their delay");
ABSL_FLAG(double, first_token_limit_seconds, 2, "The limit on the time to the first token");
ABSL_FLAG(double, token_gap_limit_seconds, 0.05, "The limit on a reply's mean time per token");

namespace baton {
namespace {

absl::StatusOr<double> InRange(const auto& flag, double least, double most) {
  const double value = absl::GetFlag(flag);
  if (value >= least && value <= most) return value;
  return absl::InvalidArgumentError(absl::StrFormat(
      "--%s must be from %g to %g", absl::GetFlagReflectionHandle(flag).Name(), least, most));
}

absl::StatusOr<Scenario> ScenarioFromFlags(double seconds) {
  Scenario scenario;
  ASSIGN_OR_RETURN(scenario.prefill_nodes, InRange(FLAGS_prefill_nodes, 1, 1024));
  ASSIGN_OR_RETURN(scenario.decode_nodes, InRange(FLAGS_decode_nodes, 1, 1024));
  ASSIGN_OR_RETURN(scenario.routers, InRange(FLAGS_routers, 1, 64));
  ASSIGN_OR_RETURN(scenario.pool_tokens, InRange(FLAGS_pool_tokens, h100::kMaxModelLen, 1e8));
  ASSIGN_OR_RETURN(scenario.report_seconds, InRange(FLAGS_report_seconds, 0.001, 60));
  ASSIGN_OR_RETURN(scenario.warm_up_seconds, InRange(FLAGS_warm_up_seconds, 0, 0.9 * seconds));
  ASSIGN_OR_RETURN(scenario.first_token_limit_seconds,
                   InRange(FLAGS_first_token_limit_seconds, 0, 3600));
  ASSIGN_OR_RETURN(scenario.token_gap_limit_seconds,
                   InRange(FLAGS_token_gap_limit_seconds, 0, 3600));
  return scenario;
}

// The load that keeps prefill nodes `busy`, from a first guess of a light one.
absl::StatusOr<double> FindCopies(const Trace& trace, const Scenario& scenario, double seconds,
                                  double busy) {
  double copies = 0.25 * scenario.prefill_nodes;
  for (int tries = 0; tries < 12; ++tries) {
    const double found = Simulate(Overlay(trace, copies, seconds), scenario).prefill_busy;
    if (std::abs(found - busy) < 0.005) return copies;
    copies *= std::min(busy / found, 4.0);
  }
  return absl::FailedPreconditionError(
      "found no load that keeps prefill nodes that busy: add decode nodes, or simulate longer");
}

void PrintRow(std::string_view name, const Trace& requests, Scenario scenario, int runs) {
  std::vector<Outcome> outcomes(runs);
  for (Outcome& outcome : outcomes) {
    outcome = Simulate(requests, scenario);
    ++scenario.seed;
  }
  const auto mean = [&](double Outcome::* field) {
    double sum = 0;
    for (const Outcome& outcome : outcomes) sum += outcome.*field;
    return sum / runs;
  };
  const auto [worst, best] = std::ranges::minmax(outcomes, {}, &Outcome::goodput);
  const std::string busy = scenario.prefill_nodes > 0
                               ? absl::StrFormat("%.0f%%", 100 * mean(&Outcome::prefill_busy))
                               : "";
  absl::PrintF("| %s | %.2f%% | %.1f%% (%.1f to %.1f) | %.2f | %.1f | %.0f | %s |\n", name,
               100 * mean(&Outcome::hit_rate), 100 * mean(&Outcome::goodput), 100 * worst.goodput,
               100 * best.goodput, mean(&Outcome::median_first_token_seconds),
               mean(&Outcome::p99_first_token_seconds),
               1000 * mean(&Outcome::p99_token_gap_seconds), busy);
}

absl::Status Replay(const std::string& path) {
  ASSIGN_OR_RETURN(const Trace trace, ReadTrace(path, h100::kMaxModelLen));
  ASSIGN_OR_RETURN(double seconds, InRange(FLAGS_seconds, 1, 1e6));
  seconds = std::min(seconds, trace.back().seconds);
  ASSIGN_OR_RETURN(Scenario scenario, ScenarioFromFlags(seconds));
  ASSIGN_OR_RETURN(const double busy, InRange(FLAGS_busy, 0.05, 0.95));
  ASSIGN_OR_RETURN(const int runs, InRange(FLAGS_runs, 1, 100));
  ASSIGN_OR_RETURN(const double copies, FindCopies(trace, scenario, seconds, busy));
  const Trace requests = Overlay(trace, copies, seconds);
  absl::PrintF("%.2f copies of the trace: %d requests in %.0f s\n\n", copies, requests.size(),
               seconds);

  absl::PrintF(
      "| | Hit rate | Goodput | First token, median s | p99 s | Token gap, p99 ms | Prefill busy "
      "|\n|---|---|---|---|---|---|---|\n");
  const auto print_policy = [&](std::string_view name, PlacementOptions options) {
    scenario.placement = options;
    PrintRow(name, requests, scenario, runs);
  };
  const auto print_ideal = [&](std::string_view name, int64_t nodes) {
    const double hit_rate =
        IdealHitRate(requests, nodes * scenario.pool_tokens, scenario.warm_up_seconds);
    absl::PrintF("| %s | %.2f%% | | | | | |\n", name, 100 * hit_rate);
  };
  print_ideal("One cache the size of the prefill pools", scenario.prefill_nodes);
  print_policy("cache-aware", {});
  print_policy("cache-aware, auto", {.disaggregate = Disaggregate::kAuto});
  print_policy("least-loaded", {RoutingPolicy::kLeastLoaded});
  print_policy("round-robin", {RoutingPolicy::kRoundRobin});
  scenario.decode_nodes += std::exchange(scenario.prefill_nodes, 0);
  print_ideal("One cache the size of all pools", scenario.decode_nodes);
  print_policy("Colocated, cache-aware", {});
  print_policy("Colocated, least-loaded", {RoutingPolicy::kLeastLoaded});
  return absl::OkStatus();
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  constexpr char kUsage[] = "replay [FLAGS] TRACE.jsonl";
  absl::SetProgramUsageMessage(kUsage);
  const std::vector<char*> args = absl::ParseCommandLine(argc, argv);
  const absl::Status status = args.size() == 2
                                  ? baton::Replay(args[1])
                                  : absl::InvalidArgumentError(absl::StrCat("usage: ", kUsage));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
