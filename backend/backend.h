// The ops that a transformer is written in, and the device that runs them.
//
// The rule that every op keeps: a row's result depends on that row's inputs and on the keys and
// values before it, bit for bit. It does not depend on the other rows, on their number, on how the
// sequence was cut into chunks, on which blocks hold it, or on the number of threads. KV slots past
// a row's position may hold anything, NaN included.
//
// A back end lives through three stages: loading (Upload*, NewTensor, then ReserveScratch),
// Start(), and steps. It owns every Tensor and Matrix that it returns. One thread at a time may
// call it, though not always the same one; kv() has a rule of its own.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/batch.h"
#include "backend/kv_layout.h"
#include "backend/kv_store.h"
#include "backend/step_limits.h"
#include "backend/tensor.h"
#include "base/bf16.h"

namespace baton {

// [rows, cols], row-major, in host memory.
struct HostMatrix {
  const void* data = nullptr;  // Bf16, or Fp8 if there are scales.
  int rows = 0;
  int cols = 0;
  const float* scales = nullptr;  // [rows]: what each row's values are multiplied by.

  size_t RowBytes() const { return size_t{scales ? 1U : 2U} * cols; }
};

// Calls ops and does nothing else, so that a back end may record it once and replay it.
using ForwardPass = std::function<void(StepShape)>;

// Hears, layer by layer and in order, that the step's keys and values can be packed.
using LayerListener = std::function<void(int layer)>;

// What happens to queries and keys between their projection and attention. All tensors are F32.
struct RotaryParams {
  Tensor bias;    // [1, (heads + 2 kv_heads) * head_size], or none.
  Tensor q_norm;  // [1, head_size], or none. An RMS norm of each head, after the bias.
  Tensor k_norm;
  float norm_eps = 0;
  // [positions, head_size]: cosines in the first half, sines in the second. Element i of a head
  // rotates with element i + head_size / 2.
  Tensor angles;
};

// The size of one query's softmax state: its output, its maximum and sum, and padding.
constexpr int StateFloats(int head_size) { return head_size + 4; }

struct DeviceMemory {
  size_t total_bytes = 0;
  size_t free_bytes = 0;
  size_t own_bytes = 0;  // What this back end has allocated on a GPU, which others may share.
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Names everything in this back end that can change a bit: a kernel revision, the dispatch
  // target or GPU architecture, and library versions.
  virtual std::string numerics() const = 0;
  // Names the type and order of the elements inside a block. Known after ReserveScratch().
  virtual std::string kv_format() const = 0;
  virtual DeviceMemory memory() const = 0;
  // The type of the tensors marked "operand" below.
  virtual DType operand_type() const = 0;

  // Loading. Running out of memory is RESOURCE_EXHAUSTED.

  // Stacks `parts`, all BF16 or all FP8, by rows. Their width is a multiple of 32; they may have
  // any number of rows.
  virtual absl::StatusOr<Matrix> UploadMatrix(std::span<const HostMatrix> parts) = 0;
  // For GatedMatMul() alone. The result's `outputs` is gate.rows, a multiple of 32.
  virtual absl::StatusOr<Matrix> UploadGatedMatrix(HostMatrix gate, HostMatrix up) = 0;
  virtual absl::StatusOr<Tensor> UploadFloats(std::span<const float> values, int cols) = 0;
  virtual absl::StatusOr<Tensor> NewTensor(int rows, int cols, DType dtype) = 0;
  // Allocates all else that steps need, so that what memory() then shows is left for the pool.
  virtual absl::Status ReserveScratch(const StepLimits& limits) = 0;

  // Allocates the pool, loads every kernel and records graphs. It may be called again if it ran out
  // of memory. Nothing allocates on the device later.
  virtual absl::Status Start(int num_blocks, ForwardPass forward) = 0;
  virtual KvStore& kv() = 0;

  // Steps. Launch() queues the forward pass on `batch`, which must live until Wait() returns one
  // Sample for each SampleRow. `listener`, which may be empty, is called inside Wait(). Two steps
  // may be queued, and Wait() ends the older. Up to max_draft_passes of a drafter are one step,
  // whose samples come in turn.
  virtual void Launch(const Batch& batch, LayerListener listener) = 0;
  virtual absl::StatusOr<std::vector<Sample>> Wait() = 0;
  // A tensor's elements as floats. Between steps, for tests and debugging.
  virtual absl::StatusOr<std::vector<float>> Download(Tensor tensor) = 0;

  // Ops, for the forward pass alone. Tensors have the StepShape's rows; "residual" ones are F32.
  // A product with FP8 weights divides each row of its operand by that row's Fp8Scale() and rounds
  // it to FP8. It sums in F32, and multiplies each sum by the product of the two scales.

  // residual[row] = table[the row's token - table.first_output], from a BF16 table. A token that
  // the table does not have gives zeros.
  virtual void Embed(const Matrix& table, Tensor residual) = 0;
  // operand = RMS norm of residual, times weight [1, cols].
  virtual void RmsNorm(Tensor residual, Tensor weight, float eps, Tensor operand) = 0;
  // The same for the sampled rows alone: `operand` has the StepShape's samples as its rows.
  virtual void RmsNormSampled(Tensor residual, Tensor weight, float eps, Tensor operand) = 0;
  // out = operand x weights^T, where `out` is an operand or F32.
  virtual void MatMul(Tensor operand, const Matrix& weights, Tensor out) = 0;
  // residual += operand x weights^T
  virtual void MatMulAdd(Tensor operand, const Matrix& weights, Tensor residual) = 0;
  // out = silu(operand x gate^T) * (operand x up^T), an operand.
  virtual void GatedMatMul(Tensor operand, const Matrix& gate_up, Tensor out) = 0;
  // `qkv` is an operand [rows, (heads + 2 kv_heads) * head_size]. Applies `params`, leaves the
  // queries in place, and writes keys and values to the rows' slots in `layer`. A row whose
  // position is not in the StepLimits' shard has no slot.
  virtual void RotateAndStore(int layer, const RotaryParams& params, Tensor qkv) = 0;
  // Causal attention of those queries over the pool. `out` is an operand [rows, heads * head_size].
  virtual void Attend(int layer, Tensor qkv, Tensor out) = 0;
  // `logits` is F32 [samples, vocab_size], and may be overwritten. See sampling.h.
  virtual void SampleTokens(Tensor logits) = 0;

  // For drafters. The copies convert between F32 and operands, and widths are multiples of 32.

  // Copies each row of `from` into the same row of `to`, from column `first_col` on.
  virtual void CopyRows(Tensor from, Tensor to, int first_col) = 0;
  // Copies the sampled rows: `to` has the StepShape's samples as its rows.
  virtual void CopySampledRows(Tensor from, Tensor to) = 0;
  // to[row, i] = from[row, columns[0, i]], or minus infinity where that is negative. All are F32.
  virtual void PickColumns(Tensor from, Tensor columns, Tensor to) = 0;

  // For ranks. `parts` and `states` are F32, and hold one tensor of each rank in turn.

  // Takes the place of Attend() if the pool holds a shard of the positions. `state` gets each
  // query's softmax over the shard's keys up to its position, as F32 [rows, heads *
  // StateFloats(head_size)] in the back end's own form. With no keys that is the empty state.
  virtual void AttendShard(int layer, Tensor qkv, Tensor state) = 0;
  // Folds the shards' states as partitions are folded, and finishes `out` as Attend() does.
  virtual void FoldShards(int layer, Tensor states, Tensor out) = 0;
  // Sums the parts from first to last, then adds the sum to `to` or else stores it. `to` is F32,
  // and its width is a multiple of 4.
  virtual void SumParts(Tensor parts, bool add, Tensor to) = 0;
  // Puts the parts side by side in the F32 `to`, as far as that reaches.
  virtual void JoinColumns(Tensor parts, Tensor to) = 0;
};

}  // namespace baton
