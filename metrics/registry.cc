#include "metrics/registry.h"

#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "base/version.h"

namespace baton {

MetricRegistry::MetricRegistry() : registry_(std::make_unique<prometheus::Registry>()) {}

MetricRegistry::~MetricRegistry() = default;

prometheus::Counter& MetricRegistry::Counter(const std::string& name, const std::string& help,
                                             const prometheus::Labels& labels) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(*registry_).Add(labels);
}

prometheus::Gauge& MetricRegistry::Gauge(const std::string& name, const std::string& help,
                                         const prometheus::Labels& labels) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(*registry_).Add(labels);
}

prometheus::Histogram& MetricRegistry::Histogram(const std::string& name, const std::string& help,
                                                 const std::vector<double>& bounds,
                                                 const prometheus::Labels& labels) {
  return prometheus::BuildHistogram()
      .Name(name)
      .Help(help)
      .Register(*registry_)
      .Add(labels, bounds);
}

prometheus::Histogram& MetricRegistry::Latency(const std::string& name, const std::string& help,
                                               const prometheus::Labels& labels) {
  return Histogram(name, help, {0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01,
                                0.015,  0.025,   0.05,   0.075, 0.1,   0.15,  0.25,  0.5,    1,
                                2.5,    5,       10,     30,    60,    120,   300},
                   labels);
}

void MetricRegistry::Remove(const std::string& name, prometheus::Counter& series) {
  prometheus::BuildCounter().Name(name).Register(*registry_).Remove(&series);
}

void MetricRegistry::Remove(const std::string& name, prometheus::Gauge& series) {
  prometheus::BuildGauge().Name(name).Register(*registry_).Remove(&series);
}

void MetricRegistry::DescribeBuild(const std::string& role) {
  Gauge("baton_build_info", "The program's version and this process's role.",
        {{"version", kVersion}, {"role", role}})
      .Set(1);
}

std::string MetricRegistry::Render() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace baton
