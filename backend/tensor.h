// Views of memory that a Backend owns. Valid C++17, because CUDA kernels include it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

enum class DType : uint8_t { kBf16, kF32 };

constexpr size_t SizeOf(DType dtype) { return dtype == DType::kF32 ? 4 : 2; }

// [rows, cols], row-major and dense, on the device. A default Tensor stands for "none".
struct Tensor {
  void* data = nullptr;
  DType dtype = DType::kF32;
  int rows = 0;
  int cols = 0;

  // A dense [new_rows, new_cols] at the start of this tensor, which must be at least as large.
  Tensor View(int new_rows, int new_cols) const { return {data, dtype, new_rows, new_cols}; }
  Tensor FirstRows(int count) const { return View(count, cols); }
};

// Weights [outputs, inputs], in whatever arrangement their back end multiplies fastest.
struct Matrix {
  const void* data = nullptr;
  int outputs = 0;
  int inputs = 0;
  const float* scales = nullptr;  // Of FP8 weights. Null for BF16.
  int first_output = 0;           // Its place in an embedding table that ranks share.
};

}  // namespace baton
