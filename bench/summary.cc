#include "bench/summary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

namespace baton::bench {
namespace {

// The work of the successful requests that arrived after `from`, up to and at `to`.
Throughput WorkBetween(std::span<const Exchange> exchanges, Deadline from, Deadline to) {
  const auto inside = [&](Deadline time) { return time > from && time <= to; };
  Throughput work{.seconds = ToSeconds(to - from)};
  double output_tokens = 0;
  for (const Exchange& exchange : exchanges) {
    const Reply& reply = exchange.reply;
    if (!reply.error.empty()) continue;
    if (inside(reply.ended)) ++work.requests;
    if (inside(reply.chunks.front())) work.prompt_tokens += exchange.usage().prompt_tokens;
    // A stream does not say how many tokens each chunk holds, so they are spread evenly.
    const double chunks = std::ranges::count_if(reply.chunks, inside);
    output_tokens += exchange.usage().output_tokens * chunks / reply.chunks.size();
  }
  work.output_tokens = std::llround(output_tokens);
  return work;
}

// The ramp is over when as many requests have ended as were sent before the first did, and the tail
// begins at the last send. Requests of one length move in waves, and both moments are then the end
// of a wave, so the span holds prompts and output in their true proportion.
std::optional<Throughput> SteadyState(std::span<const Exchange> exchanges,
                                      const std::vector<Deadline>& sorted_ends) {
  const int first_wave = std::ranges::count_if(
      exchanges, [&](const Exchange& each) { return each.reply.sent <= sorted_ends.front(); });
  const Throughput work =
      WorkBetween(exchanges, sorted_ends[first_wave - 1], exchanges.back().reply.sent);
  if (work.requests < first_wave) return std::nullopt;
  return work;
}

std::vector<Failure> Failures(std::span<const Exchange> exchanges) {
  std::map<std::string, int> counts;
  for (const Exchange& exchange : exchanges) {
    if (!exchange.reply.error.empty()) ++counts[exchange.reply.error];
  }
  std::vector<Failure> failures;
  failures.reserve(counts.size());
  for (const auto& [cause, count] : counts) failures.push_back({cause, count});
  std::ranges::stable_sort(failures, std::greater(), &Failure::count);
  return failures;
}

void AddLatencies(std::span<const Exchange> exchanges, const LatencyLimits& limits,
                  Summary& summary) {
  const auto within = [](double value, std::optional<double> limit) {
    return !limit || value <= *limit;
  };
  std::vector<double> ttft, tpot, itl, e2el, send_delay;
  int good = 0;
  for (const Exchange& exchange : exchanges) {
    const Reply& reply = exchange.reply;
    if (!reply.error.empty()) continue;
    if (exchange.due) send_delay.push_back(Milliseconds(reply.sent - *exchange.due));
    ttft.push_back(Milliseconds(reply.chunks.front() - reply.sent));
    e2el.push_back(Milliseconds(reply.ended - reply.sent));
    const int later_tokens = exchange.usage().output_tokens - 1;
    if (later_tokens > 0) tpot.push_back((e2el.back() - ttft.back()) / later_tokens);
    for (int i = 1; i < reply.chunks.size(); ++i) {
      itl.push_back(Milliseconds(reply.chunks[i] - reply.chunks[i - 1]));
    }
    good += within(ttft.back(), limits.ttft_ms) && within(e2el.back(), limits.e2el_ms) &&
            (later_tokens <= 0 || within(tpot.back(), limits.tpot_ms));
  }
  if (limits.any()) summary.good_requests = good;
  summary.ttft = DistributionOf(std::move(ttft));
  summary.tpot = DistributionOf(std::move(tpot));
  summary.itl = DistributionOf(std::move(itl));
  summary.e2el = DistributionOf(std::move(e2el));
  summary.send_delay = DistributionOf(std::move(send_delay));
}

}  // namespace

std::optional<Distribution> DistributionOf(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  const auto quantile = [&](double share) {
    const double rank = share * (values.size() - 1);
    const size_t below = rank;
    return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], rank - below);
  };
  return Distribution{.mean = std::reduce(values.begin(), values.end()) / values.size(),
                      .median = quantile(0.5),
                      .p90 = quantile(0.9),
                      .p99 = quantile(0.99),
                      .max = values.back()};
}

Summary Summarize(std::span<const Exchange> exchanges, const LatencyLimits& limits) {
  Summary summary{.failures = Failures(exchanges)};
  if (exchanges.empty()) return summary;
  std::vector<Deadline> ends;
  for (const Exchange& exchange : exchanges) {
    ends.push_back(exchange.reply.ended);
    if (!exchange.reply.error.empty()) {
      ++summary.failed;
      continue;
    }
    summary.cached_tokens += exchange.usage().cached_tokens;
    summary.short_replies += exchange.usage().output_tokens < exchange.max_tokens;
    summary.replies_without_usage += !exchange.reply.usage.has_value();
  }
  std::ranges::sort(ends);
  summary.whole = WorkBetween(exchanges, exchanges.front().reply.sent, ends.back());
  summary.steady = SteadyState(exchanges, ends);
  AddLatencies(exchanges, limits, summary);
  return summary;
}

}  // namespace baton::bench
