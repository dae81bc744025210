// The one door through which jobs reach the scheduler. A job with a grammar waits here until its
// guide has been made, off the loop.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "engine/scheduler.h"
#include "metrics/node_metrics.h"
#include "node/job.h"

namespace baton {

// The arguments of GuideMaker::Make() for one job.
struct GuideOrder {
  SequenceId id;
  std::string grammar;
  std::vector<TokenId> output;
};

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

  // Drops the job, wherever it is. Does nothing for one that has ended.
  void Remove(SequenceId id);

  // One order is out at a time, so that none is made for a job that has gone meanwhile.
  std::optional<GuideOrder> TakeGuideOrder();
  // The answer to that order. An error means that the job is refused after all.
  absl::Status OnGuide(SequenceId id, absl::StatusOr<grammar::Guide> guide);

  // The jobs that wait, for a guide or for blocks.
  int num_waiting() const { return static_cast<int>(unguided_.size()) + scheduler_.num_waiting(); }

  // Closes the intake for this reason, or opens it if there is none.
  void set_closed(std::string reason) { closed_ = std::move(reason); }

 private:
  struct Unguided {
    SequenceSpec spec;
    KvFlow flow;
    Rank rank;
    std::string grammar;
  };

  int QueueBound(const wire::Job& job) const;

  Scheduler& scheduler_;
  NodeMetrics& metrics_;
  const Options options_;
  std::string closed_;
  std::map<SequenceId, Unguided> unguided_;
  bool order_is_out_ = false;
};

}  // namespace baton
