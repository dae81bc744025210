// What a role is given of its node, and what the node asks of it. None of it has a thread, a socket
// or a clock.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/clock.h"
#include "base/stream_id.h"
#include "engine/scheduler.h"
#include "metrics/node_metrics.h"
#include "metrics/registry.h"
#include "node/intake.h"

namespace baton {

struct RoleContext {
  std::string node_name;
  int vocab_size;
  int num_layers;
  Scheduler& scheduler;
  Intake& intake;
  MetricRegistry& registry;
  NodeMetrics& metrics;
  std::string numerics;  // NumericsId()
};

class Role {
 public:
  virtual ~Role() = default;

  virtual void OnEngineEvent(const EngineEvent& event, Instant now) = 0;
  // Whether the stream's request has been accepted and has not ended.
  virtual bool Serves(StreamId id) const = 0;
  // The caller is gone. Does nothing for a stream that the role does not serve.
  virtual void OnHangUp(StreamId id) = 0;
  // Ends the stream with `status`, and its request if it has one.
  virtual void End(StreamId id, absl::Status status) = 0;
  // Ends every request with `status`, and returns how many there were.
  virtual int EndAll(const absl::Status& status) = 0;

  virtual void OnTick(Instant /*now*/) {}
  virtual void OnWatch(const wire::WatchRequest& /*request*/) {}
  // Adds what only the role knows.
  virtual void Describe(wire::NodeStatus& /*status*/, Deadline /*now*/) const {}
};

}  // namespace baton
