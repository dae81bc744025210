#include "model/transformer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"

namespace baton {

absl::StatusOr<std::unique_ptr<Transformer>> Transformer::Create(const ModelConfig& config,
                                                                 DeviceWeights weights,
                                                                 const StepLimits& limits,
                                                                 const DeviceRank& rank) {
  std::unique_ptr<Transformer> model(new Transformer(config, std::move(weights), limits, rank));
  RETURN_IF_ERROR(model->AllocateLayers(config));
  ASSIGN_OR_RETURN(model->activations_.logits,
                   rank.backend->NewTensor(limits.max_samples, config.vocab_size, DType::kF32));
  return model;
}

absl::StatusOr<std::unique_ptr<Transformer>> Transformer::NewDrafter(
    const ModelConfig& config, DeviceWeights weights, std::span<const TokenId> tokens) const {
  std::unique_ptr<Transformer> drafter(
      new Transformer(config, std::move(weights), limits_.For(Pass::kFirstDraft), rank_));
  RETURN_IF_ERROR(drafter->AllocateLayers(config));
  drafter->first_kv_layer_ = static_cast<int>(weights_.layers.size());
  drafter->activations_.logits = activations_.logits;
  if (tokens.empty()) return drafter;

  std::vector<float> columns(limits_.vocab_size, -1);
  for (size_t j = 0; j < tokens.size(); ++j) columns.at(tokens[j]) = static_cast<float>(j);
  ASSIGN_OR_RETURN(drafter->token_columns_, backend_.UploadFloats(columns, limits_.vocab_size));
  ASSIGN_OR_RETURN(
      drafter->activations_.outputs,
      backend_.NewTensor(drafter->limits_.max_samples, drafter->weights_.outputs, DType::kF32));
  return drafter;
}

Transformer::Transformer(const ModelConfig& config, DeviceWeights weights, StepLimits limits,
                         const DeviceRank& rank)
    : rank_(rank),
      backend_(*rank.backend),
      norm_eps_(config.rms_norm_eps),
      weights_(std::move(weights)),
      limits_(std::move(limits)) {}

absl::Status Transformer::AllocateLayers(const ModelConfig& config) {
  const int rows = limits_.max_rows;
  const DType operand = backend_.operand_type();
  int qkv_width = 0;
  for (const LayerWeights& layer : weights_.layers) {
    qkv_width = std::max(qkv_width, layer.qkv.outputs);
  }
  Activations& a = activations_;
  ASSIGN_OR_RETURN(a.residual, backend_.NewTensor(rows, config.hidden_size, DType::kF32));
  ASSIGN_OR_RETURN(a.normed, backend_.NewTensor(rows, config.hidden_size, operand));
  ASSIGN_OR_RETURN(a.qkv, backend_.NewTensor(rows, qkv_width, operand));
  ASSIGN_OR_RETURN(a.attended,
                   backend_.NewTensor(rows, limits_.num_heads * config.head_size, operand));
  ASSIGN_OR_RETURN(a.gated, backend_.NewTensor(rows, weights_.layers[0].down.inputs, operand));
  ASSIGN_OR_RETURN(a.sampled, backend_.NewTensor(limits_.max_samples, config.hidden_size, operand));
  ASSIGN_OR_RETURN(joint_, JointOps::Create(rank_, config, limits_, weights_.head));
  return absl::OkStatus();
}

void Transformer::Forward(StepShape shape, const Tap& tap) const {
  Embed(shape.rows);
  for (int layer = 0; layer < weights_.layers.size(); ++layer) {
    if (tap) tap(layer, residual(shape.rows));
    Norm(weights_.layers[layer].attention_norm, normed(shape.rows));
    const Tensor qkv = StoreKv(layer, normed(shape.rows));
    // Inside a prompt, nobody reads what the last layer gives.
    if (layer + 1 == weights_.layers.size() && shape.samples == 0 && !tap) return;
    FinishLayer(layer, qkv);
  }
  SampleTokens(shape);
}

void Transformer::Embed(int rows) const { joint_->Embed(weights_.embedding, residual(rows)); }

void Transformer::Norm(Tensor weight, Tensor operand) const {
  backend_.RmsNorm(residual(operand.rows), weight, norm_eps_, operand);
}

void Transformer::RunLayer(int layer, int rows) const {
  Norm(weights_.layers[layer].attention_norm, normed(rows));
  RunLayerOn(layer, normed(rows));
}

void Transformer::RunLayerOn(int layer, Tensor input) const {
  FinishLayer(layer, StoreKv(layer, input));
}

Tensor Transformer::StoreKv(int layer, Tensor input) const {
  const LayerWeights& w = weights_.layers[layer];
  const Tensor qkv = activations_.qkv.View(input.rows, w.qkv.outputs);
  backend_.MatMul(input, w.qkv, qkv);
  backend_.RotateAndStore(first_kv_layer_ + layer, w.rotary, qkv);
  return qkv;
}

void Transformer::FinishLayer(int layer, Tensor qkv) const {
  const LayerWeights& w = weights_.layers[layer];
  const int rows = qkv.rows;
  const Tensor attended = activations_.attended.FirstRows(rows);
  const Tensor gated = activations_.gated.FirstRows(rows);

  joint_->Attend(first_kv_layer_ + layer, qkv, attended);
  joint_->MatMulAdd(attended, w.attention_out, residual(rows));

  Norm(w.mlp_norm, normed(rows));
  backend_.GatedMatMul(normed(rows), w.gate_up, gated);
  joint_->MatMulAdd(gated, w.down, residual(rows));
}

void Transformer::SampleTokens(StepShape shape) const {
  if (shape.samples == 0) return;
  const Tensor hidden = sampled(shape.samples);
  const Tensor logits = activations_.logits.FirstRows(shape.samples);
  backend_.RmsNormSampled(residual(shape.rows), weights_.final_norm, norm_eps_, hidden);
  if (token_columns_.data == nullptr) {
    joint_->MatMul(hidden, weights_.head, logits);
  } else {
    const Tensor outputs = activations_.outputs.FirstRows(shape.samples);
    joint_->MatMul(hidden, weights_.head, outputs);
    backend_.PickColumns(outputs, token_columns_, logits);
  }
  backend_.SampleTokens(logits);
}

}  // namespace baton
