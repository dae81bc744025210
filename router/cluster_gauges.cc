#include "router/cluster_gauges.h"

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

namespace baton {
namespace {

// "up" for NODE_STATE_UP.
std::string LastWord(std::string_view name) {
  return absl::AsciiStrToLower(name.substr(name.rfind('_') + 1));
}

}  // namespace

ClusterGauges::ClusterGauges(MetricRegistry& registry, prometheus::Gauge& kv_usage)
    : kv_usage_(kv_usage) {
  for (int role = 1; role <= v1::NodeRole_MAX; ++role) {
    for (int state = 1; state <= v1::NodeState_MAX; ++state) {
      nodes_[role][state] = &registry.Gauge("baton_nodes", "Nodes as this router sees them.",
                                            {{"role", LastWord(v1::NodeRole_Name(role))},
                                             {"state", LastWord(v1::NodeState_Name(state))}});
    }
  }
}

void ClusterGauges::Set(const v1::GetStatusResponse& status) {
  ByRoleAndState<int> counts{};
  double usage = 0;
  for (const v1::NodeInfo& node : status.nodes()) {
    ++counts[node.role()][node.state()];
    if (node.role() == v1::NODE_ROLE_DECODE && node.state() == v1::NODE_STATE_UP &&
        node.total_blocks() > 0) {
      usage += 1 - static_cast<double>(node.available_blocks()) / node.total_blocks();
    }
  }
  for (int role = 1; role <= v1::NodeRole_MAX; ++role) {
    for (int state = 1; state <= v1::NodeState_MAX; ++state) {
      nodes_[role][state]->Set(counts[role][state]);
    }
  }
  const int decoders = counts[v1::NODE_ROLE_DECODE][v1::NODE_STATE_UP];
  kv_usage_.Set(decoders > 0 ? usage / decoders : 0);
}

}  // namespace baton
