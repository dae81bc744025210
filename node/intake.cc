#include "node/intake.h"

#include <algorithm>
#include <cstdint>
#include <limits>

namespace baton {

absl::Status Intake::Add(SequenceId id, const wire::Job& job, KvFlow flow, Deadline now) {
  absl::StatusOr<SequenceSpec> spec =
      ToSpec(job, options_.vocab_size, scheduler_.options().max_model_len);
  if (!spec.ok()) {
    metrics_.refused_invalid.Increment();
    return spec.status();
  }
  if (!closed_.empty()) {
    metrics_.refused_closed.Increment();
    return absl::AbortedError(closed_);
  }
  if (scheduler_.num_waiting() >= QueueBound(job)) {
    metrics_.refused_full.Increment();
    return absl::ResourceExhaustedError("the node's queue is full");
  }
  scheduler_.Add(id, *std::move(spec), flow, RankOf(job, now));
  options_.on_arrived(job.id());
  return absl::OkStatus();
}

// A resumed job's client was told yes long ago. So however many new jobs wait, there is room for
// all that a lost node like this one held.
int Intake::QueueBound(const wire::Job& job) const {
  if (!job.resumed()) return options_.max_waiting;
  const int64_t bound = int64_t{2} * options_.max_waiting + scheduler_.options().max_num_seqs;
  return static_cast<int>(std::min<int64_t>(bound, std::numeric_limits<int>::max()));
}

}  // namespace baton
