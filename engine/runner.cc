#include "engine/runner.h"

#include <utility>

#include "base/status.h"

namespace baton {

absl::StatusOr<Drafts> Runner::Draft(const Batch& step, std::span<const Sample> samples,
                                     const DraftOrder& order, LayerListener listener) {
  if (order.passes == 0) return Drafts();
  const DraftPasses passes(step, samples, order, drafter_is_head());
  for (const Batch& batch : passes.batches()) Launch(batch, std::exchange(listener, nullptr));
  ASSIGN_OR_RETURN(const std::vector<Sample> guesses, Wait());
  return passes.Collect(guesses);
}

}  // namespace baton
