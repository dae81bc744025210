// An EAGLE-3 head: one layer over three of the target's hidden states, with a vocabulary of its
// own.
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "checkpoint/eagle3_config.h"
#include "model/draft_network.h"

namespace baton {
namespace {

class Eagle3Head final : public DraftNetwork {
 public:
  Eagle3Head(ModelFiles files, Eagle3Config config)
      : files_(std::move(files)), config_(std::move(config)) {}

  const ModelConfig& config() const override { return config_.shape; }
  bool is_head() const override { return true; }

  absl::StatusOr<std::string> Load(const Transformer& target,
                                   const Weights& /*target_weights*/) override {
    ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, files_.OpenWeights());
    ASSIGN_OR_RETURN(DeviceWeights uploaded, Upload(*weights, target));
    ASSIGN_OR_RETURN(const std::vector<TokenId> tokens, ReadTokens(*weights));
    ASSIGN_OR_RETURN(body_, target.NewDrafter(config(), std::move(uploaded), tokens));

    Backend& backend = target.backend();
    const StepLimits& limits = body_->limits();
    const int hidden = config().hidden_size;
    ASSIGN_OR_RETURN(taps_, backend.NewTensor(limits.max_rows, fc_.inputs, backend.operand_type()));
    ASSIGN_OR_RETURN(joined_,
                     backend.NewTensor(limits.max_rows, 2 * hidden, backend.operand_type()));
    ASSIGN_OR_RETURN(carried_, backend.NewTensor(limits.max_samples, hidden, DType::kF32));
    return absl::StrCat("eagle3 ", config().Digest(), " ", absl::StrJoin(config_.taps, ","), " ",
                        weights->Digest());
  }

  void Observe(int layer, Tensor residual) const override {
    for (int i = 0; i < config_.taps.size(); ++i) {
      if (config_.taps[i] != layer) continue;
      body_->backend().CopyRows(residual, taps_.FirstRows(residual.rows), i * residual.cols);
    }
  }

  void Forward(StepShape shape) const override {
    Backend& backend = body_->backend();
    const Tensor residual = body_->residual(shape.rows);
    const Tensor normed = body_->normed(shape.rows);
    const Tensor joined = joined_.FirstRows(shape.rows);

    body_->Embed(shape.rows);
    body_->Norm(body_->weights().layers[0].attention_norm, normed);
    backend.CopyRows(normed, joined, 0);

    if (shape.pass == Pass::kFirstDraft) {
      backend.MatMul(taps_.FirstRows(shape.rows), fc_, residual);
    } else {
      backend.CopyRows(carried_.FirstRows(shape.rows), residual, 0);
    }
    body_->Norm(hidden_norm_, normed);
    backend.CopyRows(normed, joined, normed.cols);
    if (config_.norm_before_residual) backend.CopyRows(normed, residual, 0);

    body_->RunLayerOn(0, joined);
    if (shape.samples > 0) backend.CopySampledRows(residual, carried_.FirstRows(shape.samples));
    body_->SampleTokens(shape);
  }

 private:
  absl::StatusOr<DeviceWeights> Upload(const Weights& weights, const Transformer& target) {
    Uploader upload(config(), weights, target.rank());
    const int hidden = config().hidden_size;
    DeviceWeights w{.embedding = target.weights().embedding, .outputs = config_.draft_vocab_size};
    const int target_hidden = w.embedding.inputs;
    ASSIGN_OR_RETURN(
        fc_, upload.Projection("fc.weight", static_cast<int>(config_.taps.size()) * target_hidden));
    if (const std::string name = "embed_tokens.weight";
        weights.Has(name) || hidden != target_hidden) {
      ASSIGN_OR_RETURN(w.embedding, upload.Table(name, config().vocab_size));
    }
    const std::string layer =
        weights.Has("layers.0.hidden_norm.weight") ? "layers.0." : "midlayer.";
    for (const std::string& name :
         {std::string("input_norm.weight"), layer + "self_attn.q_norm.weight",
          layer + "self_attn.q_proj.bias"}) {
      if (!weights.Has(name)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(files_.folder(), " has ", name, ", which Baton's EAGLE-3 lacks"));
    }
    ASSIGN_OR_RETURN(hidden_norm_, upload.Norm(layer + "hidden_norm.weight"));
    ASSIGN_OR_RETURN(const Tensor angles, upload.Angles(target.limits().max_positions));
    ASSIGN_OR_RETURN(w.layers.emplace_back(),
                     upload.Layer(layer, config().kv_heads[0], 2 * hidden, angles));
    ASSIGN_OR_RETURN(w.final_norm, upload.Norm("norm.weight"));
    ASSIGN_OR_RETURN(w.head, upload.Table("lm_head.weight", w.outputs));
    return w;
  }

  // As NewDrafter() takes them.
  absl::StatusOr<std::vector<TokenId>> ReadTokens(const Weights& weights) const {
    std::vector<TokenId> tokens;
    if (config_.draft_vocab_size == config().vocab_size && !weights.Has("d2t")) return tokens;
    ASSIGN_OR_RETURN(const std::vector<int64_t> offsets,
                     weights.ReadIntegers("d2t", config_.draft_vocab_size));
    for (int j = 0; j < offsets.size(); ++j) {
      if (offsets[j] < -j || offsets[j] >= config().vocab_size - j) {
        return absl::InvalidArgumentError(
            absl::StrCat(files_.folder(), ": d2t[", j, "] leads outside the vocabulary"));
      }
      tokens.push_back(static_cast<TokenId>(j + offsets[j]));
    }
    return tokens;
  }

  const ModelFiles files_;
  const Eagle3Config config_;
  std::unique_ptr<Transformer> body_;
  Matrix fc_;           // [hidden, taps * the target's hidden]
  Tensor hidden_norm_;  // [1, hidden]
  Tensor taps_;         // [rows, taps * the target's hidden]
  Tensor joined_;       // [rows, 2 hidden]: the token, then the state.
  Tensor carried_;      // [samples, hidden]: the state for the next pass.
};

}  // namespace

absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenEagle3Head(const CheckpointSpec& spec,
                                                             const Checkpoint& target) {
  ASSIGN_OR_RETURN(ModelFiles files, ModelFiles::Open(spec));
  ASSIGN_OR_RETURN(Eagle3Config config, ReadEagle3Config(files.folder(), target.config()));
  return std::make_unique<Eagle3Head>(std::move(files), std::move(config));
}

}  // namespace baton
