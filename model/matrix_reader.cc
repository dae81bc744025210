#include "model/matrix_reader.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "checkpoint/quantize.h"

namespace baton {
namespace {

Window Inside(Window window, int rows, int cols) {
  window.rows = std::min(window.rows, rows - window.first_row);
  window.cols = std::min(window.cols, cols - window.first_col);
  return window.rows > 0 && window.cols > 0 ? window : Window{};
}

// Grows an array that holds `inside` to the size of `window`.
template <typename Array>
void Pad(Array& array, Window inside, Window window) {
  if (inside.rows == window.rows && inside.cols == window.cols) return;
  using Element = decltype(array.values)::value_type;
  const auto padded = std::make_shared<std::vector<Element>>(size_t{1} * window.rows * window.cols);
  for (size_t row = 0; row < inside.rows; ++row) {
    std::ranges::copy(array.values.subspan(row * inside.cols, inside.cols),
                      padded->data() + row * window.cols);
  }
  array.values = *padded;
  array.owner = padded;
}

}  // namespace

HostMatrix LoadedMatrix::View() const {
  if (is_fp8()) return {fp8.values.data(), rows, cols, fp8.scales.data()};
  return {bf16.data(), rows, cols};
}

absl::StatusOr<LoadedMatrix> ReadMatrix(const Weights& weights, const std::string& name, int rows,
                                        int cols, Window window, MatrixType type) {
  LoadedMatrix matrix{.rows = window.rows, .cols = window.cols};
  const Window inside = Inside(window, rows, cols);
  if (weights.IsFp8(name)) {
    ASSIGN_OR_RETURN(matrix.fp8, weights.ReadFp8(name, {rows, cols}, inside));
    Pad(matrix.fp8, inside, window);
    matrix.fp8.scales.resize(window.rows, 1);
    if (type == MatrixType::kBf16) matrix.bf16 = Dequantize(std::exchange(matrix.fp8, {}));
  } else {
    ASSIGN_OR_RETURN(matrix.bf16, weights.ReadWindow(name, {rows, cols}, inside));
    Pad(matrix.bf16, inside, window);
    if (type == MatrixType::kFp8) {
      matrix.fp8 = Quantize(std::exchange(matrix.bf16, {}), window.rows);
    }
  }
  return matrix;
}

}  // namespace baton
