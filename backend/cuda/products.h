// Matrix products that have the in-order kernel's bits, at cuBLASLt's speed where it has them too.
#pragma once

#include <compare>
#include <map>
#include <vector>

#include "absl/status/status.h"
#include "backend/cuda/blas.h"
#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu {

// Products of one kind differ only in their data and their number of rows.
struct ProductKind {
  int outputs = 0;
  int inputs = 0;
  Epilogue epilogue = Epilogue::kStoreBf16;
  bool fp8 = false;

  auto operator<=>(const ProductKind&) const = default;
};

// By number of rows. Where one is missing, the in-order kernel runs.
using ChosenAlgorithms = std::map<int, Algorithm>;

class Products {
 public:
  // Both outlive this.
  Products(const Blas& blas, StreamRef stream) : blas_(blas), stream_(stream) {}

  // Notes a product that steps will run.
  void Expect(const MatMulArgs& args);

  // For each kind and number of rows expected, times the library's candidates and keeps the
  // fastest one that gives the right bits. Allocates buffers of its own, and frees them again.
  absl::Status Tune();

  absl::Status Launch(const MatMulArgs& args) const;

 private:
  struct Usage {
    std::vector<int> rows;
    std::vector<const void*> weights;
    ChosenAlgorithms chosen;
  };

  const Blas& blas_;
  StreamRef stream_;
  std::map<ProductKind, Usage> usages_;
};

}  // namespace baton::gpu
