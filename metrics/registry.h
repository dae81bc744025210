// The Prometheus metrics of one process. Thread-safe, as are the metrics that it hands out.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/labels.h>

#include <memory>
#include <string>
#include <vector>

namespace prometheus {
class Registry;
}

namespace baton {

class MetricRegistry {
 public:
  MetricRegistry();
  ~MetricRegistry();

  // The same name and labels give the same series. Label values must come from a closed set.
  prometheus::Counter& Counter(const std::string& name, const std::string& help,
                               const prometheus::Labels& labels = {});
  prometheus::Gauge& Gauge(const std::string& name, const std::string& help,
                           const prometheus::Labels& labels = {});
  prometheus::Histogram& Histogram(const std::string& name, const std::string& help,
                                   const std::vector<double>& bounds,
                                   const prometheus::Labels& labels = {});
  // A histogram of seconds, from 100 microseconds to 5 minutes.
  prometheus::Histogram& Latency(const std::string& name, const std::string& help,
                                 const prometheus::Labels& labels = {});

  // For a series about a peer, which must go with the peer. It is destroyed.
  void Remove(const std::string& name, prometheus::Counter& series);
  void Remove(const std::string& name, prometheus::Gauge& series);

  // Adds baton_build_info.
  void DescribeBuild(const std::string& role);

  // The body of /metrics.
  std::string Render() const;

 private:
  std::unique_ptr<prometheus::Registry> registry_;
};

}  // namespace baton
