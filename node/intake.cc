#include "node/intake.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/status.h"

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
  if (num_waiting() >= QueueBound(job)) {
    metrics_.refused_full.Increment();
    return absl::ResourceExhaustedError("the node's queue is full");
  }
  if (job.grammar().empty()) {
    scheduler_.Add(id, *std::move(spec), flow, RankOf(job, now));
  } else {
    unguided_.emplace(id, Unguided{*std::move(spec), flow, RankOf(job, now), job.grammar()});
  }
  options_.on_arrived(job.id());
  return absl::OkStatus();
}

void Intake::Remove(SequenceId id) {
  unguided_.erase(id);
  scheduler_.Abort(id);
}

std::optional<GuideOrder> Intake::TakeGuideOrder() {
  if (unguided_.empty() || std::exchange(order_is_out_, true)) return std::nullopt;
  auto& [id, job] =
      *std::ranges::min_element(unguided_, {}, [](const auto& entry) { return entry.second.rank; });
  const std::vector<TokenId>& tokens = job.spec.tokens;
  return GuideOrder{
      id, std::move(job.grammar), {tokens.begin() + job.spec.prompt_tokens, tokens.end()}};
}

absl::Status Intake::OnGuide(SequenceId id, absl::StatusOr<grammar::Guide> guide) {
  order_is_out_ = false;
  auto entry = unguided_.extract(id);
  if (!entry) return absl::OkStatus();
  if (!guide.ok()) {
    const bool is_full = absl::IsResourceExhausted(guide.status());
    (is_full ? metrics_.refused_full : metrics_.refused_invalid).Increment();
    return Annotate(guide.status(), "grammar");
  }
  Unguided& job = entry.mapped();
  job.spec.guide = *std::move(guide);
  scheduler_.Add(id, std::move(job.spec), job.flow, job.rank);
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
