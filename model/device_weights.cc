#include "model/device_weights.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "checkpoint/rope.h"

namespace baton {

absl::StatusOr<DeviceWeights> Uploader::Model(int max_positions, int max_tokens) {
  const int hidden = config_.hidden_size;
  const int vocabulary = config_.vocab_size;
  ASSIGN_OR_RETURN(const Tensor angles, Angles(max_positions));
  DeviceWeights w;
  const std::string head = "lm_head.weight";
  std::string embedding = "model.embed_tokens.weight";
  // Of two tied tensors, the safetensors library saves the one whose name sorts first.
  if (config_.tied_embeddings && !weights_.Has(embedding) && weights_.Has(head)) embedding = head;
  ASSIGN_OR_RETURN(w.embedding, Stacked({{embedding, vocabulary}}, hidden,
                                        std::max(max_tokens - vocabulary, 0)));
  for (int i = 0; i < config_.num_layers; ++i) {
    ASSIGN_OR_RETURN(w.layers.emplace_back(), Layer(absl::StrCat("model.layers.", i, "."),
                                                    config_.kv_heads[i], hidden, angles));
  }
  ASSIGN_OR_RETURN(w.final_norm, Norm("model.norm.weight"));
  w.head = w.embedding;
  if (!config_.tied_embeddings) {
    ASSIGN_OR_RETURN(w.head, Stacked({{head, vocabulary}}, hidden));
  }
  return w;
}

absl::StatusOr<LayerWeights> Uploader::Layer(const std::string& prefix, int kv_heads,
                                             int input_width, Tensor angles) {
  const std::string attention = prefix + "self_attn.";
  const int hidden = config_.hidden_size;
  const int head = config_.head_size;
  const int q = config_.num_heads * head;
  const int kv = kv_heads * head;

  LayerWeights w{.rotary = {.norm_eps = config_.rms_norm_eps, .angles = angles}};
  ASSIGN_OR_RETURN(w.attention_norm, Norm(prefix + "input_layernorm.weight"));
  ASSIGN_OR_RETURN(w.qkv, StackedAs(layer_type_,
                                    {{attention + "q_proj.weight", q},
                                     {attention + "k_proj.weight", kv},
                                     {attention + "v_proj.weight", kv}},
                                    input_width));
  if (config_.qkv_bias) {
    ASSIGN_OR_RETURN(w.rotary.bias, Joined({{attention + "q_proj.bias", q},
                                            {attention + "k_proj.bias", kv},
                                            {attention + "v_proj.bias", kv}}));
  }
  if (config_.qk_norm) {
    ASSIGN_OR_RETURN(w.rotary.q_norm, Joined({{attention + "q_norm.weight", head}}));
    ASSIGN_OR_RETURN(w.rotary.k_norm, Joined({{attention + "k_norm.weight", head}}));
  }
  ASSIGN_OR_RETURN(w.attention_out,
                   StackedAs(layer_type_, {{attention + "o_proj.weight", hidden}}, q));
  ASSIGN_OR_RETURN(w.mlp_norm, Norm(prefix + "post_attention_layernorm.weight"));
  ASSIGN_OR_RETURN(w.gate_up, Gated(prefix + "mlp."));
  ASSIGN_OR_RETURN(w.down, StackedAs(layer_type_, {{prefix + "mlp.down_proj.weight", hidden}},
                                     config_.intermediate_size));
  return w;
}

absl::StatusOr<Tensor> Uploader::Angles(int positions) {
  const std::vector<float> frequencies = RopeFrequencies(config_);
  const float amplitude = RopeAmplitude(config_);
  std::vector<float> table(static_cast<size_t>(positions) * config_.head_size);
  for (size_t position = 0; position < positions; ++position) {
    float* row = &table[position * config_.head_size];
    for (size_t i = 0; i < frequencies.size(); ++i) {
      // Rounded to float, as in training.
      const double angle = static_cast<float>(position) * frequencies[i];
      row[i] = amplitude * static_cast<float>(std::cos(angle));
      row[i + frequencies.size()] = amplitude * static_cast<float>(std::sin(angle));
    }
  }
  return backend_.UploadFloats(table, config_.head_size);
}

absl::StatusOr<Tensor> Uploader::Norm(const std::string& name) {
  return Joined({{name, config_.hidden_size}});
}

absl::StatusOr<Matrix> Uploader::Stacked(std::initializer_list<Part> parts, int cols,
                                         int zero_rows) {
  return StackedAs(MatrixType::kBf16, parts, cols, zero_rows);
}

absl::StatusOr<std::vector<LoadedMatrix>> Uploader::ReadParts(std::initializer_list<Part> parts,
                                                              int cols, MatrixType type) const {
  std::vector<LoadedMatrix> loaded;
  for (const Part& part : parts) {
    ASSIGN_OR_RETURN(loaded.emplace_back(), ReadMatrix(weights_, part.name, part.rows, cols, type));
    if (loaded.back().is_fp8() != loaded.front().is_fp8()) {
      return absl::InvalidArgumentError(absl::StrCat("only one of the tensors ",
                                                     parts.begin()->name, " and ", part.name,
                                                     " is FP8, but Baton multiplies them as one"));
    }
  }
  return loaded;
}

absl::StatusOr<Matrix> Uploader::StackedAs(MatrixType type, std::initializer_list<Part> parts,
                                           int cols, int zero_rows) {
  ASSIGN_OR_RETURN(const std::vector<LoadedMatrix> loaded, ReadParts(parts, cols, type));
  std::vector<HostMatrix> matrices(loaded.size());
  std::ranges::transform(loaded, matrices.begin(), &LoadedMatrix::View);
  const std::vector<Bf16> zeros(static_cast<size_t>(zero_rows) * cols);
  if (zero_rows > 0) matrices.push_back({zeros.data(), zero_rows, cols});
  return backend_.UploadMatrix(matrices);
}

absl::StatusOr<Matrix> Uploader::Gated(const std::string& mlp) {
  const int rows = config_.intermediate_size;
  ASSIGN_OR_RETURN(const std::vector<LoadedMatrix> loaded,
                   ReadParts({{mlp + "gate_proj.weight", rows}, {mlp + "up_proj.weight", rows}},
                             config_.hidden_size, layer_type_));
  return backend_.UploadGatedMatrix(loaded[0].View(), loaded[1].View());
}

absl::StatusOr<Tensor> Uploader::Joined(std::initializer_list<Part> parts) {
  std::vector<float> values;
  for (const Part& part : parts) {
    ASSIGN_OR_RETURN(const WeightArray array, weights_.Read(part.name, {part.rows}));
    for (const Bf16 value : array.values) values.push_back(ToFloat(value));
  }
  return backend_.UploadFloats(values, static_cast<int>(values.size()));
}

}  // namespace baton
