#include "bench/benchmark.h"

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "bench/printable.h"
#include "bench/progress_bar.h"
#include "bench/report_json.h"
#include "bench/report_text.h"
#include "bench/sweep_chart.h"

namespace baton::bench {
namespace {

// No common model has fewer tokens, so by default every server gets the same prompts.
constexpr int kCommonVocabSize = 32'000;

int VocabSize(const WorkloadOptions& workload, const ServerInfo& server) {
  if (workload.vocab_size > 0) return workload.vocab_size;
  return server.vocab_size > 1 ? std::min(server.vocab_size, kCommonVocabSize) : kCommonVocabSize;
}

absl::Status WriteFile(const std::string& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path);
}

absl::Status Save(const Report& report) {
  const Options& options = report.options;
  for (const std::string& path : {options.result_path, options.plot_path}) {
    std::error_code missing;
    if (std::filesystem::equivalent(path, options.workload.path, missing)) {
      return absl::InvalidArgumentError(path + " is the dataset, and would be overwritten");
    }
  }
  if (!options.result_path.empty()) {
    RETURN_IF_ERROR(WriteFile(options.result_path, ReportJson(report)));
  }
  if (options.plot_path.empty()) return absl::OkStatus();
  return WriteFile(options.plot_path, ChartSvg(SweepChart(report)));
}

class Runner {
 public:
  Runner(const Options& options, const Workload& workload, Client& client, const Console& console)
      : options_(options), workload_(workload), client_(client), console_(console) {}

  absl::Status WarmUp(const Load& load) {
    if (options_.num_warmups == 0) return absl::OkStatus();
    const RunPlan plan{.load = {load.max_concurrency}, .requests = options_.num_warmups};
    const Summary summary = Run(plan, "warm-up").summary;
    if (summary.failed == 0) return absl::OkStatus();
    return absl::AbortedError("the warm-up failed: " + Printable(summary.failures.front().cause));
  }

  RunResult Run(const RunPlan& plan, std::string name) {
    ProgressBar bar(console_.progress, std::move(name), plan.requests);
    const std::clock_t cpu_start = std::clock();
    std::vector<Exchange> exchanges =
        Drive(plan, workload_, client_, [&](const Progress& progress) {
          bar.Show(progress);
          return !console_.interrupted;
        });
    const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    RunResult result{plan.load, Summarize(exchanges, options_.limits), cpu_seconds};
    if (options_.save_detailed) result.exchanges = std::move(exchanges);
    return result;
  }

 private:
  const Options& options_;
  const Workload& workload_;
  Client& client_;
  const Console& console_;
};

absl::Status Verdict(const Report& report) {
  if (report.interrupted) return absl::CancelledError("interrupted");
  int failed = 0;
  int completed = 0;
  for (const RunResult& run : report.runs) {
    failed += run.summary.failed;
    completed += run.summary.whole.requests;
  }
  if (failed == 0) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(failed, " of ", failed + completed, " requests failed"));
}

}  // namespace

absl::Status RunBenchmark(const Options& options, Client& client, const Console& console) {
  ASSIGN_OR_RETURN(const ServerInfo server, client.Connect());
  Report report{options, absl::FormatTime("%FT%TZ", absl::Now(), absl::UTCTimeZone())};
  report.options.client.model = server.model;
  WorkloadOptions& prompts = report.options.workload;
  prompts.vocab_size = VocabSize(prompts, server);
  const PromptMaker maker = options.client.protocol == Protocol::kChat
                                ? PromptMaker::OfWords(prompts.seed)
                                : PromptMaker::OfIds(prompts.seed, prompts.vocab_size);
  ASSIGN_OR_RETURN(const std::unique_ptr<Workload> workload, LoadWorkload(prompts, maker));
  ASSIGN_OR_RETURN(const std::vector<RunPlan> plans, PlanRuns(options, *workload));

  console.results << Heading(report) << '\n' << std::flush;
  Runner runner(options, *workload, client, console);
  RETURN_IF_ERROR(runner.WarmUp(plans.back().load));
  RETURN_IF_ERROR(Save(report));  // A bad path should not cost a whole run.
  for (const RunPlan& plan : plans) {
    report.runs.push_back(runner.Run(plan, Describe(plan.load)));
    report.interrupted = console.interrupted;
    console.results << '\n' << RunText(report.runs.back()) << std::flush;
    RETURN_IF_ERROR(Save(report));
    if (report.interrupted) break;
  }
  if (plans.size() > 1) console.results << '\n' << SweepText(report) << std::flush;
  return Verdict(report);
}

}  // namespace baton::bench
