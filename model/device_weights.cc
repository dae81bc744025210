#include "model/device_weights.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "checkpoint/rope.h"

namespace baton {

absl::StatusOr<DeviceWeights> Uploader::Model(int max_positions) {
  const int hidden = config_.hidden_size;
  const int vocabulary = config_.vocab_size;
  ASSIGN_OR_RETURN(const Tensor angles, Angles(max_positions));
  DeviceWeights w{.outputs = vocabulary};
  const std::string head = "lm_head.weight";
  std::string embedding = "model.embed_tokens.weight";
  // Of two tied tensors, the safetensors library saves the one whose name sorts first.
  if (config_.tied_embeddings && !weights_.Has(embedding) && weights_.Has(head)) embedding = head;
  ASSIGN_OR_RETURN(w.embedding, Table(embedding, vocabulary));
  for (int i = 0; i < config_.num_layers; ++i) {
    ASSIGN_OR_RETURN(w.layers.emplace_back(), Layer(absl::StrCat("model.layers.", i, "."),
                                                    config_.kv_heads[i], hidden, angles));
  }
  ASSIGN_OR_RETURN(w.final_norm, Norm("model.norm.weight"));
  w.head = w.embedding;
  if (!config_.tied_embeddings) {
    ASSIGN_OR_RETURN(w.head, Table(head, vocabulary));
  }
  return w;
}

absl::StatusOr<LayerWeights> Uploader::Layer(const std::string& prefix, int kv_heads,
                                             int input_width, Tensor angles) {
  const std::string attention = prefix + "self_attn.";
  const int head = config_.head_size;
  const int q = config_.num_heads * head;
  const int kv = kv_heads * head;
  const IndexRange own_q = OwnHeads(config_.num_heads);
  const IndexRange own_kv = OwnHeads(kv_heads);
  const IndexRange own_mlp = rank_.layout.Share(rank_.index, config_.intermediate_size);

  LayerWeights w{.rotary = {.norm_eps = config_.rms_norm_eps, .angles = angles}};
  ASSIGN_OR_RETURN(w.attention_norm, Norm(prefix + "input_layernorm.weight"));
  ASSIGN_OR_RETURN(w.qkv, Stacked(layer_type_,
                                  {{attention + "q_proj.weight", q, own_q},
                                   {attention + "k_proj.weight", kv, own_kv},
                                   {attention + "v_proj.weight", kv, own_kv}},
                                  input_width));
  if (config_.qkv_bias) {
    ASSIGN_OR_RETURN(w.rotary.bias, Joined({{attention + "q_proj.bias", q, own_q},
                                            {attention + "k_proj.bias", kv, own_kv},
                                            {attention + "v_proj.bias", kv, own_kv}}));
  }
  if (config_.qk_norm) {
    ASSIGN_OR_RETURN(w.rotary.q_norm, Vector(attention + "q_norm.weight", head));
    ASSIGN_OR_RETURN(w.rotary.k_norm, Vector(attention + "k_norm.weight", head));
  }
  ASSIGN_OR_RETURN(w.attention_out, Columns(attention + "o_proj.weight", q, own_q));
  ASSIGN_OR_RETURN(w.mlp_norm, Norm(prefix + "post_attention_layernorm.weight"));
  ASSIGN_OR_RETURN(w.gate_up, Gated(prefix + "mlp.", own_mlp));
  ASSIGN_OR_RETURN(w.down,
                   Columns(prefix + "mlp.down_proj.weight", config_.intermediate_size, own_mlp));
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
  return rank_.backend->UploadFloats(table, config_.head_size);
}

absl::StatusOr<Tensor> Uploader::Norm(const std::string& name) {
  return Vector(name, config_.hidden_size);
}

absl::StatusOr<Matrix> Uploader::Projection(const std::string& name, int inputs) {
  const int hidden = config_.hidden_size;
  return Stacked(MatrixType::kBf16, {{name, hidden, {0, hidden}}}, inputs);
}

absl::StatusOr<Matrix> Uploader::Table(const std::string& name, int tokens) {
  const IndexRange own = rank_.layout.Share(rank_.index, tokens);
  ASSIGN_OR_RETURN(Matrix table,
                   Stacked(MatrixType::kBf16, {{name, tokens, own}}, config_.hidden_size));
  table.first_output = own.first;
  return table;
}

IndexRange Uploader::OwnHeads(int heads) const {
  const IndexRange own = rank_.layout.Heads(rank_.index, heads);
  return {own.first * config_.head_size, own.count * config_.head_size};
}

absl::StatusOr<std::vector<LoadedMatrix>> Uploader::ReadParts(std::initializer_list<Part> parts,
                                                              int cols, MatrixType type) const {
  std::vector<LoadedMatrix> loaded;
  for (const Part& part : parts) {
    ASSIGN_OR_RETURN(loaded.emplace_back(),
                     ReadMatrix(weights_, part.name, part.rows, cols,
                                {part.own.first, part.own.count, 0, cols}, type));
    if (loaded.back().is_fp8() != loaded.front().is_fp8()) {
      return absl::InvalidArgumentError(absl::StrCat("only one of the tensors ",
                                                     parts.begin()->name, " and ", part.name,
                                                     " is FP8, but Baton multiplies them as one"));
    }
  }
  return loaded;
}

absl::StatusOr<Matrix> Uploader::Stacked(MatrixType type, std::initializer_list<Part> parts,
                                         int cols) {
  ASSIGN_OR_RETURN(const std::vector<LoadedMatrix> loaded, ReadParts(parts, cols, type));
  std::vector<HostMatrix> matrices(loaded.size());
  std::ranges::transform(loaded, matrices.begin(), &LoadedMatrix::View);
  return rank_.backend->UploadMatrix(matrices);
}

absl::StatusOr<Matrix> Uploader::Gated(const std::string& mlp, IndexRange own) {
  const int rows = config_.intermediate_size;
  ASSIGN_OR_RETURN(
      const std::vector<LoadedMatrix> loaded,
      ReadParts({{mlp + "gate_proj.weight", rows, own}, {mlp + "up_proj.weight", rows, own}},
                config_.hidden_size, layer_type_));
  return rank_.backend->UploadGatedMatrix(loaded[0].View(), loaded[1].View());
}

absl::StatusOr<Matrix> Uploader::Columns(const std::string& name, int cols, IndexRange own) {
  const int rows = config_.hidden_size;
  ASSIGN_OR_RETURN(
      const LoadedMatrix loaded,
      ReadMatrix(weights_, name, rows, cols, {0, rows, own.first, own.count}, layer_type_));
  const HostMatrix matrix = loaded.View();
  return rank_.backend->UploadMatrix({&matrix, 1});
}

absl::StatusOr<Tensor> Uploader::Joined(std::initializer_list<Part> parts) {
  std::vector<float> values;
  for (const Part& part : parts) {
    ASSIGN_OR_RETURN(
        const WeightArray array,
        weights_.ReadWindow(part.name, {part.rows}, {0, 1, part.own.first, part.own.count}));
    for (const Bf16 value : array.values) values.push_back(ToFloat(value));
  }
  return rank_.backend->UploadFloats(values, static_cast<int>(values.size()));
}

absl::StatusOr<Tensor> Uploader::Vector(const std::string& name, int size) {
  return Joined({{name, size, {0, size}}});
}

}  // namespace baton
