// A smaller model with the target's tokenizer. Its table may have more rows or fewer.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "model/draft_network.h"

namespace baton {
namespace {

class DraftModel final : public DraftNetwork {
 public:
  explicit DraftModel(Checkpoint checkpoint) : checkpoint_(std::move(checkpoint)) {}

  const ModelConfig& config() const override { return checkpoint_.config(); }
  bool is_head() const override { return false; }

  absl::StatusOr<std::string> Load(const Transformer& target,
                                   const Weights& /*target_weights*/) override {
    const StepLimits& limits = target.limits();
    ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, checkpoint_.OpenWeights());
    Uploader upload(config(), *weights, target.rank());
    ASSIGN_OR_RETURN(DeviceWeights uploaded, upload.Model(limits.max_positions));
    std::vector<TokenId> tokens;
    if (config().vocab_size != limits.vocab_size) {
      tokens.resize(std::min(config().vocab_size, limits.vocab_size));
      std::iota(tokens.begin(), tokens.end(), 0);
    }
    ASSIGN_OR_RETURN(model_, target.NewDrafter(config(), std::move(uploaded), tokens));
    return absl::StrCat("draft_model ", config().Digest(), " ", weights->Digest());
  }

  void Forward(StepShape shape) const override { model_->Forward(shape); }

 private:
  const Checkpoint checkpoint_;
  std::unique_ptr<Transformer> model_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenDraftModel(const CheckpointSpec& spec,
                                                             const Checkpoint& target) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, Checkpoint::Open(spec));
  ASSIGN_OR_RETURN(const bool shared, checkpoint.SharesVocabulary(target));
  if (!shared) {
    return absl::InvalidArgumentError(absl::StrCat(
        checkpoint.folder(), "/tokenizer.json has another vocabulary than the model's tokenizer"));
  }
  return std::make_unique<DraftModel>(std::move(checkpoint));
}

}  // namespace baton
