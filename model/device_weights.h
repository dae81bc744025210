// A rank's share of a checkpoint's tensors on the device, joined as the ops take them. The back end
// owns the memory. Heads, `intermediate` and `vocabulary` below are the rank's own.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "checkpoint/model_config.h"
#include "checkpoint/weights.h"
#include "model/matrix_reader.h"
#include "model/rank.h"

namespace baton {

struct LayerWeights {
  Tensor attention_norm;  // [1, hidden]
  Matrix qkv;             // [(heads + 2 kv_heads) * head_size, the layer's input width]
  RotaryParams rotary;
  Matrix attention_out;  // [hidden, heads * head_size]
  Tensor mlp_norm;       // [1, hidden]
  Matrix gate_up;        // Twice [intermediate, hidden]
  Matrix down;           // [hidden, intermediate]
};

struct DeviceWeights {
  Matrix embedding;  // [vocabulary, hidden]
  std::vector<LayerWeights> layers;
  Tensor final_norm;  // [1, hidden]
  Matrix head;        // [vocabulary, hidden]. The embedding itself, if they are tied.
  int outputs = 0;    // Of all ranks' heads together.
};

// Reads tensors by their transformers names and uploads them. Its arguments must outlive it.
class Uploader {
 public:
  // `layer_type` is that of the matrices in LayerWeights.
  Uploader(const ModelConfig& config, const Weights& weights, const DeviceRank& rank,
           MatrixType layer_type = MatrixType::kAsStored)
      : config_(config), weights_(weights), rank_(rank), layer_type_(layer_type) {}

  absl::StatusOr<DeviceWeights> Model(int max_positions);

  // `prefix` ends with a dot.
  absl::StatusOr<LayerWeights> Layer(const std::string& prefix, int kv_heads, int input_width,
                                     Tensor angles);
  // As in RotaryParams.
  absl::StatusOr<Tensor> Angles(int positions);
  // [1, hidden]
  absl::StatusOr<Tensor> Norm(const std::string& name);
  // BF16 [hidden, inputs], which every rank holds whole.
  absl::StatusOr<Matrix> Projection(const std::string& name, int inputs);
  // The rank's share of a BF16 [tokens, hidden].
  absl::StatusOr<Matrix> Table(const std::string& name, int tokens);

 private:
  // A tensor of so many rows, or elements, of which the rank takes `own`.
  struct Part {
    std::string name;
    int rows;
    IndexRange own;
  };

  // The rank's rows, or columns, among those of so many heads.
  IndexRange OwnHeads(int heads) const;
  // Parts that make one matrix, and so must have one type.
  absl::StatusOr<std::vector<LoadedMatrix>> ReadParts(std::initializer_list<Part> parts, int cols,
                                                      MatrixType type) const;
  absl::StatusOr<Matrix> Stacked(MatrixType type, std::initializer_list<Part> parts, int cols);
  absl::StatusOr<Matrix> Gated(const std::string& mlp, IndexRange own);
  // The columns `own` of a layer's [hidden, cols].
  absl::StatusOr<Matrix> Columns(const std::string& name, int cols, IndexRange own);
  // [1, the parts' lengths together]
  absl::StatusOr<Tensor> Joined(std::initializer_list<Part> parts);
  absl::StatusOr<Tensor> Vector(const std::string& name, int size);

  const ModelConfig& config_;
  const Weights& weights_;
  const DeviceRank rank_;
  const MatrixType layer_type_;
};

}  // namespace baton
