#include "model/matrix_reader.h"

#include <utility>

#include "base/status.h"
#include "checkpoint/quantize.h"

namespace baton {

HostMatrix LoadedMatrix::View() const {
  if (is_fp8()) return {fp8.values.data(), rows, cols, fp8.scales.data()};
  return {bf16.data(), rows, cols};
}

absl::StatusOr<LoadedMatrix> ReadMatrix(const Weights& weights, const std::string& name, int rows,
                                        int cols, MatrixType type) {
  LoadedMatrix matrix{.rows = rows, .cols = cols};
  if (weights.IsFp8(name)) {
    ASSIGN_OR_RETURN(matrix.fp8, weights.ReadFp8(name, rows, cols));
    if (type == MatrixType::kBf16) matrix.bf16 = Dequantize(std::exchange(matrix.fp8, {}));
  } else {
    ASSIGN_OR_RETURN(matrix.bf16, weights.Read(name, {rows, cols}));
    if (type == MatrixType::kFp8) matrix.fp8 = Quantize(std::exchange(matrix.bf16, {}), rows);
  }
  return matrix;
}

}  // namespace baton
