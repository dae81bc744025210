// A small network that guesses the target model's next tokens. It runs on the target's back end,
// and keeps its KV in further layers of the same blocks.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "model/transformer.h"

namespace baton {

class DraftNetwork {
 public:
  virtual ~DraftNetwork() = default;

  // Its own layers and heads.
  virtual const ModelConfig& config() const = 0;
  // A head's slot i takes the target's state at position i and the token after it, so its first
  // pass has the rows of the target's last one. Otherwise slot i takes token i.
  virtual bool is_head() const = 0;

  // Comes before the calls below. Returns a name that is equal only for networks that compute the
  // same KV for this target. `target` must outlive this.
  virtual absl::StatusOr<std::string> Load(const Transformer& target,
                                           const Weights& target_weights) = 0;

  // The target's Transformer::Tap.
  virtual void Observe(int /*layer*/, Tensor /*residual*/) const {}
  virtual void Forward(StepShape shape) const = 0;
};

// These read no weights yet, and refuse a network that does not fit the target.
absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenMtpHead(const Checkpoint& target);
absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenEagle3Head(const CheckpointSpec& spec,
                                                             const Checkpoint& target);
absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenDraftModel(const CheckpointSpec& spec,
                                                             const Checkpoint& target);

}  // namespace baton
