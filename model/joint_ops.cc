#include "model/joint_ops.h"

#include <algorithm>

#include "base/status.h"

namespace baton {
namespace {

// Up to here an exchange costs its latency, so one is better than two that move fewer bytes.
constexpr int kFewRows = 32;

size_t Bytes(Tensor tensor) { return SizeOf(tensor.dtype) * tensor.rows * tensor.cols; }

// The `index`-th [rows, cols] in the memory of `parts`.
Tensor Part(Tensor parts, int index, int rows, int cols) {
  Tensor part = parts.View(rows, cols);
  part.data = static_cast<std::byte*>(parts.data) + index * Bytes(part);
  return part;
}

}  // namespace

absl::StatusOr<JointOps> JointOps::Create(const DeviceRank& rank, const ModelConfig& config,
                                          const StepLimits& limits, const Matrix& head) {
  JointOps ops(rank);
  const auto floats = [&](int rows, int cols) {
    return rank.backend->NewTensor(rows, cols, DType::kF32);
  };
  const int rows = limits.max_rows;
  if (const int ranks = rank.layout.tensor; ranks > 1) {
    ASSIGN_OR_RETURN(ops.part_, floats(rows, config.hidden_size));
    ASSIGN_OR_RETURN(ops.parts_, floats(std::max(rows, ranks * kFewRows), config.hidden_size));
    ASSIGN_OR_RETURN(ops.outputs_, floats(ranks * limits.max_samples, head.outputs));
  }
  if (const int ranks = rank.layout.context; ranks > 1) {
    ASSIGN_OR_RETURN(ops.states_,
                     floats(ranks * rows, limits.num_heads * StateFloats(config.head_size)));
  }
  return ops;
}

void JointOps::Embed(const Matrix& table, Tensor residual) const {
  if (tensor_ranks() == 1) return rank_.backend->Embed(table, residual);
  rank_.backend->Embed(table, part_.FirstRows(residual.rows));
  Reduce(/*add=*/false, residual);
}

void JointOps::Attend(int layer, Tensor qkv, Tensor out) const {
  const int ranks = rank_.layout.context;
  if (ranks == 1) return rank_.backend->Attend(layer, qkv, out);
  const Tensor state = Part(states_, rank_.layout.ContextRank(rank_.index), qkv.rows, states_.cols);
  rank_.backend->AttendShard(layer, qkv, state);
  rank_.collectives->AllGather(Axis::kContext, state.data, states_.data, Bytes(state));
  rank_.backend->FoldShards(layer, states_.FirstRows(ranks * qkv.rows), out);
}

void JointOps::MatMulAdd(Tensor operand, const Matrix& weights, Tensor residual) const {
  if (tensor_ranks() == 1) return rank_.backend->MatMulAdd(operand, weights, residual);
  rank_.backend->MatMul(operand, weights, part_.FirstRows(residual.rows));
  Reduce(/*add=*/true, residual);
}

void JointOps::MatMul(Tensor operand, const Matrix& weights, Tensor out) const {
  if (tensor_ranks() == 1) return rank_.backend->MatMul(operand, weights, out);
  const Tensor own = Part(outputs_, tensor_rank(), out.rows, outputs_.cols);
  rank_.backend->MatMul(operand, weights, own);
  rank_.collectives->AllGather(Axis::kTensor, own.data, outputs_.data, Bytes(own));
  rank_.backend->JoinColumns(outputs_.FirstRows(tensor_ranks() * out.rows), out);
}

// Both ways add the same numbers in the same order, so the choice changes no bit.
void JointOps::Reduce(bool add, Tensor residual) const {
  const int ranks = tensor_ranks();
  if (residual.rows <= kFewRows) {
    rank_.collectives->AllGather(Axis::kTensor, part_.data, parts_.data, Bytes(residual));
    return rank_.backend->SumParts(parts_.FirstRows(ranks * residual.rows), add, residual);
  }
  // Each rank finishes one slice of the memory, and then shares it.
  const Tensor slice = Part(residual, tensor_rank(), residual.rows, residual.cols / ranks);
  rank_.collectives->AllToAll(Axis::kTensor, part_.data, parts_.data, Bytes(slice));
  rank_.backend->SumParts(parts_.View(ranks * slice.rows, slice.cols), add, slice);
  rank_.collectives->AllGather(Axis::kTensor, slice.data, residual.data, Bytes(slice));
}

}  // namespace baton
