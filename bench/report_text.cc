#include "bench/report_text.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/printable.h"

namespace baton::bench {
namespace {

using absl::StrAppendFormat;

constexpr int kMaxCauses = 5;

void AddThroughput(const char* name, const Throughput& work, std::string& text) {
  StrAppendFormat(&text, "  %-22s%10.2f%12.2f%12.1f%12.1f\n", name, work.seconds,
                  work.PerSecond(work.requests), work.PerSecond(work.prompt_tokens),
                  work.PerSecond(work.output_tokens));
}

void AddLatency(const char* name, const std::optional<Distribution>& ms, std::string& text) {
  if (!ms) return;
  StrAppendFormat(&text, "  %-22s%10.2f%12.2f%12.2f%12.2f%12.2f\n", name, ms->mean, ms->median,
                  ms->p90, ms->p99, ms->max);
}

void AddFigures(const Summary& summary, std::string& text) {
  StrAppendFormat(&text, "\n  %-22s%10s%12s%12s%12s\n", "Throughput", "seconds", "requests/s",
                  "prompt t/s", "output t/s");
  AddThroughput("Whole run", summary.whole, text);
  if (summary.steady) AddThroughput("Steady state", *summary.steady, text);
  if (summary.good_requests) {
    const int sent = summary.whole.requests + summary.failed;
    StrAppendFormat(&text, "  %-32s%12.2f   %d of %d met the limits\n", "Goodput",
                    *summary.Goodput(), *summary.good_requests, sent);
  }
  StrAppendFormat(&text, "\n  %-22s%10s%12s%12s%12s%12s\n", "Latency, ms", "mean", "median", "p90",
                  "p99", "max");
  AddLatency("Time to first token", summary.ttft, text);
  AddLatency("Time per token", summary.tpot, text);
  AddLatency("Gap between tokens", summary.itl, text);
  AddLatency("Whole request", summary.e2el, text);
  AddLatency("Wait to be sent", summary.send_delay, text);
}

// Whatever makes the figures mean less than they seem to.
std::string Notes(const RunResult& run) {
  const Summary& summary = run.summary;
  std::string text;
  if (!summary.steady) {
    text += "  No steady state: too few requests ended before the last was sent.\n";
  }
  if (summary.cached_tokens > 0) {
    StrAppendFormat(&text, "  %d of %d prompt tokens came from the server's cache.\n",
                    summary.cached_tokens, summary.whole.prompt_tokens);
  }
  if (summary.short_replies > 0) {
    StrAppendFormat(&text, "  Replies shorter than was asked: %d.\n", summary.short_replies);
  }
  if (summary.replies_without_usage > 0) {
    StrAppendFormat(&text, "  Replies with no usage, whose chunks were counted as tokens: %d.\n",
                    summary.replies_without_usage);
  }
  if (const double cores = summary.whole.PerSecond(run.client_cpu_seconds); cores > 0.7) {
    StrAppendFormat(&text, "  This client used %.0f%% of a core, and may have been the limit.\n",
                    100 * cores);
  }
  return text;
}

std::string Failures(const Summary& summary) {
  std::string text;
  int left = summary.failed;
  for (int i = 0; i < summary.failures.size() && i < kMaxCauses; ++i) {
    const Failure& failure = summary.failures[i];
    StrAppendFormat(&text, "  %d failed: %s\n", failure.count, Printable(failure.cause));
    left -= failure.count;
  }
  if (left > 0) StrAppendFormat(&text, "  %d failed for other causes.\n", left);
  return text;
}

std::string Cell(std::optional<double> value) {
  return value ? absl::StrFormat("%12.2f", *value) : absl::StrFormat("%12s", "-");
}

std::string P99Cell(const std::optional<Distribution>& ms) {
  return ms ? Cell(ms->p99) : Cell(std::nullopt);
}

}  // namespace

std::string Heading(const Report& report) {
  const WorkloadOptions& workload = report.options.workload;
  const std::string prompts = workload.dataset == Dataset::kRandom
                                  ? absl::StrCat(workload.prefix_len + workload.input_len, " in / ",
                                                 workload.output_len, " out")
                                  : workload.path.substr(workload.path.rfind('/') + 1);
  return absl::StrCat(Printable(report.options.client.model, 60), " at ",
                      Printable(report.server(), 60), ", ", Printable(prompts, 60));
}

std::string RunText(const RunResult& run) {
  const Summary& summary = run.summary;
  std::string text =
      absl::StrFormat("%s: %d completed, %d failed, %d prompt and %d output tokens\n",
                      Describe(run.load), summary.whole.requests, summary.failed,
                      summary.whole.prompt_tokens, summary.whole.output_tokens);
  std::string remarks = Failures(summary);
  if (summary.whole.requests > 0) {
    AddFigures(summary, text);
    remarks += Notes(run);
  }
  return absl::StrCat(text, remarks.empty() ? "" : "\n", remarks);
}

std::string SweepText(const Report& report) {
  int width = 0;
  for (const RunResult& run : report.runs) width = std::max<int>(width, Describe(run.load).size());
  std::string text =
      absl::StrFormat("%-*s%8s%12s%12s%12s%12s%12s%12s\n", width, "Sweep", "failed", "output t/s",
                      "steady t/s", "goodput/s", "p99 first", "p99 token", "p99 gap");
  for (const RunResult& run : report.runs) {
    const Summary& summary = run.summary;
    StrAppendFormat(&text, "%-*s%8d", width, Describe(run.load), summary.failed);
    absl::StrAppend(&text, Cell(summary.whole.PerSecond(summary.whole.output_tokens)),
                    Cell(summary.SteadyOutputRate()), Cell(summary.Goodput()),
                    P99Cell(summary.ttft), P99Cell(summary.tpot), P99Cell(summary.itl), "\n");
  }
  return text;
}

}  // namespace baton::bench
