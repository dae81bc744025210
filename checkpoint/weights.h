// A model's tensors on the host, as BF16 or, for a matrix that is stored so, as FP8.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/bf16.h"
#include "base/fp8.h"

namespace baton {

// One tensor, row-major. It keeps its memory (its own, or a mapped file) alive, and copies share
// it.
struct WeightArray {
  std::span<const Bf16> values;
  std::shared_ptr<const void> owner;

  const Bf16* data() const { return values.data(); }
  size_t size() const { return values.size(); }
};

// A row-major matrix that stands for each value times its row's scale. It owns memory likewise.
struct Fp8Array {
  std::span<const Fp8> values;
  std::vector<float> scales;  // [rows]
  std::shared_ptr<const void> owner;
};

// Outermost first: a matrix is {outputs, inputs}.
using WeightShape = std::vector<int64_t>;

// A short hex string over the lines of all tensors, in any order. It does not depend on how they
// are cut into files.
std::string JoinTensorDigests(std::vector<std::string> lines);

// A rectangle inside a matrix.
struct Window {
  int first_row = 0;
  int rows = 0;
  int first_col = 0;
  int cols = 0;
};

// Thread-safe.
class Weights {
 public:
  virtual ~Weights() = default;

  // F16 and F32 tensors are rounded to BF16. If the tensor is missing or has another shape or type,
  // the error names it and its file.
  absl::StatusOr<WeightArray> Read(const std::string& name, const WeightShape& shape) const;
  // The same for a part of it, where a vector is one row. It touches no other part.
  virtual absl::StatusOr<WeightArray> ReadWindow(const std::string& name, const WeightShape& shape,
                                                 Window window) const = 0;

  // Whether the tensor is there and is E4M3.
  virtual bool IsFp8(const std::string& name) const = 0;
  // A part of such a matrix, with the scales that the tensor `name` + "_scale" holds.
  virtual absl::StatusOr<Fp8Array> ReadFp8(const std::string& name, const WeightShape& shape,
                                           Window window) const = 0;
  // `count` finite numbers, none negative, from a tensor that holds as many or one for all.
  virtual absl::StatusOr<std::vector<float>> ReadScales(const std::string& name,
                                                        int count) const = 0;

  // An I64 tensor of one dimension.
  virtual absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& name,
                                                            int64_t size) const = 0;

  // Random weights can Read() any tensor, and have none.
  virtual bool Has(const std::string& name) const = 0;

  // One line with the name, type, shape and a hash of the content, for every `parts`-th tensor from
  // number `part` on. Reads those tensors, on every core.
  virtual std::vector<std::string> TensorDigests(int part, int parts) const = 0;
  std::string Digest() const { return JoinTensorDigests(TensorDigests(0, 1)); }
};

}  // namespace baton
