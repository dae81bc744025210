// The one door through which jobs reach the scheduler.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "base/clock.h"
#include "engine/scheduler.h"
#include "metrics/node_metrics.h"
#include "node/job.h"

namespace baton {

class Intake {
 public:
  struct Options {
    int vocab_size = 0;
    int max_waiting = 0;
    std::function<void(const std::string& job_id)> on_arrived = [](const std::string&) {};
  };

  Intake(Scheduler& scheduler, NodeMetrics& metrics, Options options)
      : scheduler_(scheduler), metrics_(metrics), options_(std::move(options)) {}

  // Queues the job in its order of service, or refuses it:
  //   INVALID_ARGUMENT    a field is wrong, or the job can never fit
  //   ABORTED             the intake is closed
  //   RESOURCE_EXHAUSTED  the queue is full
  absl::Status Add(SequenceId id, const wire::Job& job, KvFlow flow, Deadline now);

  // Closes the intake for this reason, or opens it if there is none.
  void set_closed(std::string reason) { closed_ = std::move(reason); }

 private:
  int QueueBound(const wire::Job& job) const;

  Scheduler& scheduler_;
  NodeMetrics& metrics_;
  const Options options_;
  std::string closed_;
};

}  // namespace baton
