// The four ops of a transformer whose results take more than one rank. Each leaves the same bits on
// every rank, and with one rank it is the back end's own op.
//
// Which collectives run depends on the tensors' shapes alone, which all ranks share.
#pragma once

#include "absl/status/statusor.h"
#include "checkpoint/model_config.h"
#include "model/rank.h"

namespace baton {

class JointOps {
 public:
  // Allocates what a network needs for its passes. `head` is the rank's share.
  static absl::StatusOr<JointOps> Create(const DeviceRank& rank, const ModelConfig& config,
                                         const StepLimits& limits, const Matrix& head);

  // As in Backend. The table holds the rank's tokens.
  void Embed(const Matrix& table, Tensor residual) const;
  // The pool holds the rank's positions.
  void Attend(int layer, Tensor qkv, Tensor out) const;
  // The operand and the weights hold the rank's inputs.
  void MatMulAdd(Tensor operand, const Matrix& weights, Tensor residual) const;
  // The weights hold the rank's outputs, and `out` is F32.
  void MatMul(Tensor operand, const Matrix& weights, Tensor out) const;

 private:
  explicit JointOps(const DeviceRank& rank) : rank_(rank) {}

  int tensor_ranks() const { return rank_.layout.tensor; }
  int tensor_rank() const { return rank_.layout.TensorRank(rank_.index); }
  // Sums the ranks' part_ in their order, into `residual` or in its place.
  void Reduce(bool add, Tensor residual) const;

  DeviceRank rank_;
  // All F32.
  Tensor part_;     // [rows, hidden]
  Tensor parts_;    // What Reduce() receives.
  Tensor outputs_;  // [T * samples, the rank's outputs]
  Tensor states_;   // [C * rows, the rank's heads * StateFloats()]
};

}  // namespace baton
