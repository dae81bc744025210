// cuBLASLt, behind a header that needs no CUDA. emulator/blas.cc stands in for it in tests.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu {

// One of the library's kernels with all its settings.
using Algorithm = std::array<uint64_t, 8>;

class Blas {
 public:
  static constexpr size_t kWorkspaceBytes = size_t{32} << 20;

  // `workspace` is device memory that outlives the result.
  static absl::StatusOr<std::unique_ptr<Blas>> Create(std::byte* workspace);
  ~Blas();

  static size_t Version();

  // Up to `count` algorithms for this size of product that claim not to split the inputs, the
  // library's favourite first. Uses none of the pointers.
  std::vector<Algorithm> Candidates(const MatMulArgs& args, int count) const;

  // Fails, with nothing enqueued, if the algorithm cannot do this size.
  absl::Status Launch(const Algorithm& algorithm, const MatMulArgs& args, StreamRef stream) const;

 private:
  struct State;
  explicit Blas(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace baton::gpu
