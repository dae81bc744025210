// Reads a checkpoint's matrices in the type that the device is to hold them in.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "checkpoint/weights.h"

namespace baton {

enum class MatrixType : uint8_t {
  kBf16,  // Whatever the checkpoint holds.
  kAsStored,
  kFp8,  // Quantized now, unless it is stored so.
};

// One of the two arrays is empty.
struct LoadedMatrix {
  WeightArray bf16;
  Fp8Array fp8;
  int rows = 0;
  int cols = 0;

  bool is_fp8() const { return !fp8.scales.empty(); }
  // Valid as long as this.
  HostMatrix View() const;
};

// A window of the matrix [rows, cols]. Whatever of it lies past the matrix is zeros.
absl::StatusOr<LoadedMatrix> ReadMatrix(const Weights& weights, const std::string& name, int rows,
                                        int cols, Window window, MatrixType type);

}  // namespace baton
