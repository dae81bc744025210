#include "backend/cpu/matmul.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "absl/log/check.h"
#include "base/status.h"

namespace baton::cpu {
namespace {

// A task keeps a block of operand rows in the L2 cache while strips stream past it. Its row count
// is a multiple of every target's tile height.
constexpr int kBlockRowsStep = 24;
constexpr int kMaxBlockRows = 96;
// A long strip is taken in runs, so that the one in use and the one being fetched fit there too.
constexpr int kMaxRunPairs = 384;
// For each block. More would balance better, but a task's first strip has not been prefetched.
constexpr int kTasksPerThread = 2;
// One or two rows pass over a run once, so they fetch just this far ahead of themselves.
constexpr int kFewRowsAheadPairs = 24;

// Packs one column of a strip from each of these single rows. P is their kind of pair.
template <typename P>
absl::StatusOr<const void*> PackPairs(const std::vector<HostMatrix>& rows, Arena& arena,
                                      ThreadPool& pool) {
  const int count = static_cast<int>(rows.size());
  const int strips = DivideUp(count, kStripCols);
  const size_t pairs = rows.front().cols / 2;
  ASSIGN_OR_RETURN(std::byte * data, arena.Allocate(strips * pairs * kStripCols * sizeof(P)));
  pool.Run(strips, [&](int strip, int) {
    P* to = reinterpret_cast<P*>(data) + strip * pairs * kStripCols;
    const int cols = std::min(kStripCols, count - strip * kStripCols);
    for (size_t pair = 0; pair < pairs; ++pair, to += kStripCols) {
      for (int col = 0; col < cols; ++col) {
        std::memcpy(to + col, static_cast<const P*>(rows[strip * kStripCols + col].data) + pair,
                    sizeof(P));
      }
    }
  });
  return data;
}

absl::StatusOr<Matrix> Pack(const std::vector<HostMatrix>& rows, int outputs, Arena& arena,
                            ThreadPool& pool) {
  const HostMatrix& first = rows.front();
  CHECK_EQ(first.cols % 32, 0);
  for (const HostMatrix& row : rows) CHECK(row.cols == first.cols && !row.scales == !first.scales);
  const auto pack = first.scales ? &PackPairs<Fp8Pair> : &PackPairs<Pair>;
  ASSIGN_OR_RETURN(const void* data, pack(rows, arena, pool));
  if (first.scales == nullptr) return Matrix{data, outputs, first.cols};
  ASSIGN_OR_RETURN(std::byte * bytes, arena.Allocate((rows.size() + kStripCols) * sizeof(float)));
  auto* scales = reinterpret_cast<float*>(bytes);
  std::ranges::transform(rows, scales, [](const HostMatrix& row) { return *row.scales; });
  return Matrix{data, outputs, first.cols, scales};
}

void AppendRows(HostMatrix matrix, size_t first, size_t count, std::vector<HostMatrix>& rows) {
  for (size_t row = first; row < first + count; ++row) {
    rows.push_back({static_cast<const std::byte*>(matrix.data) + row * matrix.RowBytes(), 1,
                    matrix.cols, matrix.scales ? matrix.scales + row : nullptr});
  }
}

template <typename P>
const P* Strip(const Matrix& matrix, size_t strip) {
  return static_cast<const P*>(matrix.data) + strip * (matrix.inputs / 2) * kStripCols;
}

// sums [block.rows, kStripCols] = block x strip
template <typename P>
void MultiplyStrip(Tensor block, const P* strip, float* sums, const Kernels& kernels) {
  const int pairs = block.cols / 2;
  const int run = DivideUp(pairs, DivideUp(pairs, kMaxRunPairs));
  for (int first = 0; first < pairs; first += run) {
    const int count = std::min(run, pairs - first);
    const auto multiply = [&](const Pair* part, int ahead) {
      kernels.multiply({.left = At(block, 0, 2 * first),
                        .left_stride = block.cols,
                        .rows = block.rows,
                        .strip = part,
                        .pairs = count,
                        .sums = sums,
                        .sums_stride = kStripCols,
                        .accumulate = first > 0,
                        .next = strip + (first + ahead) * kStripCols});
    };
    if constexpr (std::is_same_v<P, Pair>) {
      multiply(strip + first * kStripCols, block.rows <= 2 ? kFewRowsAheadPairs : count);
    } else {
      alignas(64) Pair widened[kMaxRunPairs * kStripCols];
      kernels.widen_strip(strip + first * kStripCols, kStripCols, count, kStripCols, widened);
      multiply(widened, count);
    }
  }
}

void Scale(const float* row_scales, int rows, const float* col_scales, float* __restrict sums) {
  for (int row = 0; row < rows; ++row, sums += kStripCols) {
    for (int col = 0; col < kStripCols; ++col) sums[col] *= row_scales[row] * col_scales[col];
  }
}

int BlockRows(Tensor operand) {
  static const int block_bytes = std::max<int>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10) / 8 * 3;
  const int fit = block_bytes / (operand.cols * static_cast<int>(SizeOf(operand.dtype)));
  return std::clamp(fit / kBlockRowsStep * kBlockRowsStep, kBlockRowsStep, kMaxBlockRows);
}

}  // namespace

absl::StatusOr<Matrix> PackMatrix(std::span<const HostMatrix> parts, Arena& arena,
                                  ThreadPool& pool) {
  std::vector<HostMatrix> rows;
  for (const HostMatrix& part : parts) AppendRows(part, 0, part.rows, rows);
  return Pack(rows, static_cast<int>(rows.size()), arena, pool);
}

absl::StatusOr<Matrix> PackGatedMatrix(HostMatrix gate, HostMatrix up, Arena& arena,
                                       ThreadPool& pool) {
  CHECK(gate.rows == up.rows && gate.rows % kStripCols == 0);
  std::vector<HostMatrix> rows;
  for (int first = 0; first < gate.rows; first += kStripCols / 2) {
    AppendRows(gate, first, kStripCols / 2, rows);
    AppendRows(up, first, kStripCols / 2, rows);
  }
  return Pack(rows, gate.rows, arena, pool);
}

void UnpackRow(const Matrix& matrix, int output, float* to) {
  CHECK(output >= 0 && output < matrix.outputs && matrix.scales == nullptr);
  const Pair* from = Strip<Pair>(matrix, output / kStripCols) + output % kStripCols;
  for (int input = 0; input < matrix.inputs; input += 2, from += kStripCols) {
    to[input] = ToFloat(from->even);
    to[input + 1] = ToFloat(from->odd);
  }
}

void MatMul(Tensor operand, const float* row_scales, const Matrix& weights, Epilogue epilogue,
            Tensor out, const Kernels& kernels, ThreadPool& pool) {
  CHECK(operand.dtype == kernels.operand_type && operand.cols == weights.inputs);
  CHECK(out.rows == operand.rows && out.cols == weights.outputs);
  if (operand.rows == 0) return;
  const int strip_outputs = epilogue == Epilogue::kGate ? kStripCols / 2 : kStripCols;
  const int strips = DivideUp(weights.outputs, strip_outputs);
  const int block_rows = BlockRows(operand);
  const int blocks = DivideUp(operand.rows, block_rows);
  const int ranges = std::min(strips, pool.size() * kTasksPerThread);
  // The longer ranges come first, so that the threads end together.
  const auto first_strip = [&](int range) {
    return strips / ranges * range + std::min(range, strips % ranges);
  };
  pool.Run(blocks * ranges, [&](int task, int) {
    const int row = task / ranges * block_rows;
    const int range = task % ranges;
    const int rows = std::min(block_rows, operand.rows - row);
    const Tensor block{At(operand, row), operand.dtype, rows, operand.cols};
    alignas(64) float sums[kMaxBlockRows * kStripCols];
    for (int strip = first_strip(range); strip < first_strip(range + 1); ++strip) {
      if (weights.scales == nullptr) {
        MultiplyStrip(block, Strip<Pair>(weights, strip), sums, kernels);
      } else {
        MultiplyStrip(block, Strip<Fp8Pair>(weights, strip), sums, kernels);
        Scale(row_scales + row, rows, weights.scales + strip * kStripCols, sums);
      }
      const int col = strip * strip_outputs;
      const int cols = std::min(strip_outputs, out.cols - col);
      kernels.finish(epilogue, sums, {At(out, row, col), out.dtype, rows, cols}, out.cols);
    }
  });
}

}  // namespace baton::cpu
