// The one model definition: a Llama-style decoder, written in Backend ops. Drafters are built from
// its parts.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "checkpoint/model_config.h"
#include "model/device_weights.h"
#include "model/joint_ops.h"

namespace baton {

class Transformer {
 public:
  // Sees the residual stream as it enters each layer.
  using Tap = std::function<void(int layer, Tensor residual)>;

  // Allocates the activations. What `rank` points to must outlive the result.
  static absl::StatusOr<std::unique_ptr<Transformer>> Create(const ModelConfig& config,
                                                             DeviceWeights weights,
                                                             const StepLimits& limits,
                                                             const DeviceRank& rank);

  // A transformer that drafts for this one, so its KV layers come next in the pool. Its output j
  // stands for this one's token tokens[j]; with no `tokens`, for token j.
  absl::StatusOr<std::unique_ptr<Transformer>> NewDrafter(const ModelConfig& config,
                                                          DeviceWeights weights,
                                                          std::span<const TokenId> tokens) const;

  // The back end's ForwardPass. With no samples and no tap, it ends once all KV is written.
  void Forward(StepShape shape, const Tap& tap = nullptr) const;

  // Its parts, which all work on residual().
  void Embed(int rows) const;
  void Norm(Tensor weight, Tensor operand) const;
  void RunLayer(int layer, int rows) const;
  // The same, with `input` in place of the layer's first norm.
  void RunLayerOn(int layer, Tensor input) const;
  void SampleTokens(StepShape shape) const;

  // These keep their values from one pass to the next.
  Tensor residual(int rows) const { return activations_.residual.FirstRows(rows); }
  Tensor sampled(int rows) const { return activations_.sampled.FirstRows(rows); }
  // An operand as wide as the residual, free for any use between layers.
  Tensor normed(int rows) const { return activations_.normed.FirstRows(rows); }

  const DeviceWeights& weights() const { return weights_; }
  const StepLimits& limits() const { return limits_; }
  const DeviceRank& rank() const { return rank_; }
  Backend& backend() const { return backend_; }

 private:
  struct Activations {
    Tensor residual;  // [rows, hidden]
    Tensor normed;    // [rows, hidden]
    Tensor qkv;       // [rows, (heads + 2 kv_heads) * head_size], sized for the widest layer
    Tensor attended;  // [rows, heads * head_size]
    Tensor gated;     // [rows, intermediate]
    Tensor sampled;   // [samples, hidden], after the final norm
    Tensor outputs;   // [samples, the head's outputs], if they are not the logits
    Tensor logits;    // [samples, vocabulary], which a drafter shares with its target
  };

  Transformer(const ModelConfig& config, DeviceWeights weights, StepLimits limits,
              const DeviceRank& rank);

  absl::Status AllocateLayers(const ModelConfig& config);
  // The two halves of a layer. The first returns the queries for the second.
  Tensor StoreKv(int layer, Tensor input) const;
  void FinishLayer(int layer, Tensor qkv) const;

  const DeviceRank rank_;
  Backend& backend_;
  const float norm_eps_;
  const DeviceWeights weights_;
  const StepLimits limits_;
  Activations activations_;
  std::optional<JointOps> joint_;
  int first_kv_layer_ = 0;
  Tensor token_columns_;  // [1, vocabulary]: each token's place among the outputs, or -1.
};

}  // namespace baton
