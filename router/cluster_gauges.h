// The series that say what a router knows of its nodes.
#pragma once

#include <array>

#include "baton/v1/cluster.pb.h"
#include "metrics/registry.h"

namespace baton {

class ClusterGauges {
 public:
  // `kv_usage` gets the mean of the decode nodes that are up. Both must outlive it.
  ClusterGauges(MetricRegistry& registry, prometheus::Gauge& kv_usage);

  void Set(const v1::GetStatusResponse& status);

 private:
  template <typename T>
  using ByRoleAndState = std::array<std::array<T, v1::NodeState_ARRAYSIZE>, v1::NodeRole_ARRAYSIZE>;

  ByRoleAndState<prometheus::Gauge*> nodes_{};  // Null where either is unspecified.
  prometheus::Gauge& kv_usage_;
};

}  // namespace baton
