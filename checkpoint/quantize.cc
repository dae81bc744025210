#include "checkpoint/quantize.h"

#include <algorithm>
#include <memory>
#include <span>

#include "checkpoint/computed_array.h"
#include "checkpoint/parallel_for.h"

namespace baton {
namespace {

constexpr size_t kRowsPerTask = 64;

// Returns the row's scale.
float QuantizeRow(std::span<const Bf16> row, Fp8* to) {
  // Without their signs, floats are ordered as their bits are.
  uint16_t largest = 0;
  for (const Bf16 value : row) largest = std::max<uint16_t>(largest, value.bits & 0x7fff);
  const float scale = Fp8Scale(ToFloat({largest}));
  std::ranges::transform(row, to, [scale](Bf16 value) { return ToFp8(ToFloat(value) / scale); });
  return scale;
}

}  // namespace

Fp8Array Quantize(const WeightArray& matrix, int rows) {
  const size_t cols = matrix.size() / rows;
  const auto values = std::make_shared<std::vector<Fp8>>(matrix.size());
  Fp8Array quantized{*values, std::vector<float>(rows), values};
  ParallelFor(rows, kRowsPerTask, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) {
      quantized.scales[row] =
          QuantizeRow(matrix.values.subspan(row * cols, cols), values->data() + row * cols);
    }
  });
  return quantized;
}

WeightArray Dequantize(const Fp8Array& matrix) {
  const size_t cols = matrix.values.size() / matrix.scales.size();
  return ComputedArray(matrix.values.size(), [&](size_t first, std::span<Bf16> part) {
    for (size_t i = first; i < first + part.size(); ++i) {
      part[i - first] = ToBf16(FromFp8(matrix.values[i]) * matrix.scales[i / cols]);
    }
  });
}

}  // namespace baton
