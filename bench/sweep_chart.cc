#include "bench/sweep_chart.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "bench/report_text.h"

namespace baton::bench {
namespace {

Series SeriesOf(const Report& report, const char* name,
                const std::function<std::optional<double>(const Summary&)>& figure) {
  Series series{name};
  series.values.reserve(report.runs.size());
  for (const RunResult& run : report.runs) series.values.push_back(figure(run.summary));
  return series;
}

Panel LatencyPanel(const Report& report, const char* title,
                   std::optional<Distribution> Summary::* metric) {
  const auto series = [&](const char* name, double Distribution::* figure) {
    return SeriesOf(report, name, [&](const Summary& summary) {
      const std::optional<Distribution>& ms = summary.*metric;
      return ms ? std::optional((*ms).*figure) : std::nullopt;
    });
  };
  return {title, {series("median", &Distribution::median), series("p99", &Distribution::p99)}};
}

std::pair<const char*, std::vector<double>> Swept(const Options& options) {
  if (options.request_rates.size() > 1) return {"Requests sent a second", options.request_rates};
  if (options.trace_speeds.size() > 1) return {"Trace speed", options.trace_speeds};
  return {"Concurrency", options.max_concurrencies};
}

}  // namespace

Chart SweepChart(const Report& report) {
  const auto [x_title, values] = Swept(report.options);
  Chart chart{.title = report.options.label.empty() ? "baton bench" : report.options.label,
              .subtitle = absl::StrCat(Heading(report), report.interrupted ? ", interrupted" : ""),
              .x_title = x_title};
  for (int i = 0; i < report.runs.size(); ++i) {
    const int failed = report.runs[i].summary.failed;
    chart.ticks.push_back(
        {absl::StrCat(values[i]), failed > 0 ? absl::StrCat(failed, " failed") : ""});
  }
  const auto output = [](const Summary& run) {
    return run.whole.PerSecond(run.whole.output_tokens);
  };
  const auto requests = [](const Summary& run) { return run.whole.PerSecond(run.whole.requests); };
  chart.panels = {
      {"Output tokens/s",
       {SeriesOf(report, "whole run", output),
        SeriesOf(report, "steady state", &Summary::SteadyOutputRate)}},
      {"Requests/s",
       {SeriesOf(report, "completed", requests), SeriesOf(report, "goodput", &Summary::Goodput)}},
      LatencyPanel(report, "Whole request, ms", &Summary::e2el),
      LatencyPanel(report, "Time to first token, ms", &Summary::ttft),
      LatencyPanel(report, "Time per token, ms", &Summary::tpot),
      LatencyPanel(report, "Gap between tokens, ms", &Summary::itl),
  };
  return chart;
}

}  // namespace baton::bench
