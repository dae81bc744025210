// Weights packed into strips, and products with them.
//
// A packed matrix is Pair[strips, inputs / 2, kStripCols]: one strip for every 32 outputs, padded
// with zeros. A gated matrix has 16 outputs in a strip: their gate rows, then their up rows. FP8
// weights are Fp8Pair in the same order, and their scales are float[strips, kStripCols].
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/pages.h"
#include "backend/cpu/thread_pool.h"

namespace baton::cpu {

absl::StatusOr<Matrix> PackMatrix(std::span<const HostMatrix> parts, Arena& arena,
                                  ThreadPool& pool);
absl::StatusOr<Matrix> PackGatedMatrix(HostMatrix gate, HostMatrix up, Arena& arena,
                                       ThreadPool& pool);

// Writes the `inputs` weights of one output of a BF16 matrix that is not gated.
void UnpackRow(const Matrix& matrix, int output, float* to);

// out = epilogue(operand x weights^T). FP8 weights take an operand that Kernels::round_to_fp8 made,
// with its `row_scales`.
void MatMul(Tensor operand, const float* row_scales, const Matrix& weights, Epilogue epilogue,
            Tensor out, const Kernels& kernels, ThreadPool& pool);

}  // namespace baton::cpu
