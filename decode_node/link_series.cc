#include "decode_node/link_series.h"

namespace baton {
namespace {

constexpr char kTrial[] = "baton_kv_link_trial_bytes_per_second";
constexpr char kBytes[] = "baton_kv_link_bytes_total";
constexpr char kBusy[] = "baton_kv_link_busy_seconds_total";

}  // namespace

void LinkSeries::Update(std::span<const LinkStats> links) {
  std::map<Key, Series> gone = std::exchange(series_, {});
  for (const LinkStats& link : links) {
    const Key key = {link.peer, link.transport};
    auto known = gone.extract(key);
    Series& series = series_.emplace(key, known ? known.mapped() : Add(link)).first->second;
    // A new link to the same peer counts from 0 again.
    if (link.bytes < series.counted.bytes) series.counted = {};
    series.trial.Set(link.trial_bytes_per_second);
    series.bytes.Increment(static_cast<double>(link.bytes - series.counted.bytes));
    series.busy_seconds.Increment(link.busy_seconds - series.counted.busy_seconds);
    series.counted = link;
  }
  for (const auto& [key, series] : gone) {
    registry_.Remove(kTrial, series.trial);
    registry_.Remove(kBytes, series.bytes);
    registry_.Remove(kBusy, series.busy_seconds);
  }
}

LinkSeries::Series LinkSeries::Add(const LinkStats& link) {
  const prometheus::Labels labels = {{"peer", link.peer}, {"transport", link.transport}};
  return {registry_.Gauge(kTrial, "The link's rate when it came up.", labels),
          registry_.Counter(kBytes, "KV bytes that have crossed the link.", labels),
          registry_.Counter(kBusy, "The time during which a piece was on its way.", labels)};
}

}  // namespace baton
