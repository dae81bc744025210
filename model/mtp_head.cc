// A checkpoint's own multi-token prediction head, in MiMo's layout.
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "model/draft_network.h"

namespace baton {
namespace {

class MtpHead final : public DraftNetwork {
 public:
  explicit MtpHead(ModelConfig target) : config_(std::move(target)) {
    config_.num_layers = 1;
    config_.kv_heads = std::vector(1, config_.kv_heads.back());
  }

  const ModelConfig& config() const override { return config_; }
  bool is_head() const override { return true; }

  absl::StatusOr<std::string> Load(const Transformer& target, const Weights& weights) override {
    Backend& backend = target.backend();
    Uploader upload(config_, weights, target.rank());
    const std::string prefix = "model.mtp_layers.0.";
    const int hidden = config_.hidden_size;
    DeviceWeights w = target.weights();
    ASSIGN_OR_RETURN(const LayerWeights layer,
                     upload.Layer(prefix, config_.kv_heads[0], hidden, w.layers[0].rotary.angles));
    w.layers = {layer};
    ASSIGN_OR_RETURN(w.final_norm, upload.Norm(prefix + "final_layernorm.weight"));
    ASSIGN_OR_RETURN(body_, target.NewDrafter(config_, std::move(w), {}));
    ASSIGN_OR_RETURN(hidden_norm_, upload.Norm(prefix + "hidden_layernorm.weight"));
    ASSIGN_OR_RETURN(token_norm_, upload.Norm(prefix + "token_layernorm.weight"));
    ASSIGN_OR_RETURN(input_, upload.Projection(prefix + "input_proj.weight", 2 * hidden));
    ASSIGN_OR_RETURN(
        joined_, backend.NewTensor(body_->limits().max_rows, 2 * hidden, backend.operand_type()));
    target_ = &target;
    return "mtp";
  }

  void Forward(StepShape shape) const override {
    Backend& backend = body_->backend();
    const Tensor residual = body_->residual(shape.rows);
    const Tensor normed = body_->normed(shape.rows);
    const Tensor joined = joined_.FirstRows(shape.rows);

    // Either state has been through its network's final norm.
    const bool first = shape.pass == Pass::kFirstDraft;
    if (first) target_->Norm(target_->weights().final_norm, normed);
    backend.CopyRows(first ? normed : body_->sampled(shape.rows), residual, 0);
    body_->Norm(hidden_norm_, normed);
    backend.CopyRows(normed, joined, 0);

    body_->Embed(shape.rows);
    body_->Norm(token_norm_, normed);
    backend.CopyRows(normed, joined, normed.cols);

    backend.MatMul(joined, input_, residual);
    body_->RunLayer(0, shape.rows);
    body_->SampleTokens(shape);
  }

 private:
  ModelConfig config_;
  const Transformer* target_ = nullptr;
  std::unique_ptr<Transformer> body_;
  Tensor hidden_norm_;  // [1, hidden], as is the next.
  Tensor token_norm_;
  Matrix input_;   // [hidden, 2 hidden]
  Tensor joined_;  // [rows, 2 hidden]: the state, then the token.
};

}  // namespace

absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenMtpHead(const Checkpoint& target) {
  if (target.config().has_mtp_head) return std::make_unique<MtpHead>(target.config());
  return absl::InvalidArgumentError(
      absl::StrCat("mtp needs a checkpoint with a head (MiMoForCausalLM with "
                   "num_nextn_predict_layers), and this ",
                   target.config().architecture, " has none"));
}

}  // namespace baton
