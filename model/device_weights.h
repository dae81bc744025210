// A checkpoint's tensors on the device, joined as the ops take them. The back end owns the memory.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "checkpoint/model_config.h"
#include "checkpoint/weights.h"
#include "model/matrix_reader.h"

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
};

// Reads tensors by their transformers names and uploads them. Its arguments must outlive it.
class Uploader {
 public:
  struct Part {
    std::string name;
    int rows;
  };

  // `layer_type` is that of the matrices in LayerWeights.
  Uploader(const ModelConfig& config, const Weights& weights, Backend& backend,
           MatrixType layer_type = MatrixType::kAsStored)
      : config_(config), weights_(weights), backend_(backend), layer_type_(layer_type) {}

  // The embedding is padded to `max_tokens` rows, so that it takes any token of a larger model.
  absl::StatusOr<DeviceWeights> Model(int max_positions, int max_tokens);

  // `prefix` ends with a dot.
  absl::StatusOr<LayerWeights> Layer(const std::string& prefix, int kv_heads, int input_width,
                                     Tensor angles);
  // As in RotaryParams.
  absl::StatusOr<Tensor> Angles(int positions);
  // [1, hidden]
  absl::StatusOr<Tensor> Norm(const std::string& name);
  // BF16 [the parts' rows together + zero_rows, cols]
  absl::StatusOr<Matrix> Stacked(std::initializer_list<Part> parts, int cols, int zero_rows = 0);

 private:
  // Parts that make one matrix, and so must have one type.
  absl::StatusOr<std::vector<LoadedMatrix>> ReadParts(std::initializer_list<Part> parts, int cols,
                                                      MatrixType type) const;
  absl::StatusOr<Matrix> StackedAs(MatrixType type, std::initializer_list<Part> parts, int cols,
                                   int zero_rows = 0);
  absl::StatusOr<Matrix> Gated(const std::string& mlp);
  // [1, the parts' lengths together]
  absl::StatusOr<Tensor> Joined(std::initializer_list<Part> parts);

  const ModelConfig& config_;
  const Weights& weights_;
  Backend& backend_;
  const MatrixType layer_type_;
};

}  // namespace baton
