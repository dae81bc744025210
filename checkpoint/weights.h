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

// Thread-safe.
class Weights {
 public:
  virtual ~Weights() = default;

  // F16 and F32 tensors are rounded to BF16. If the tensor is missing or has another shape or type,
  // the error names it and its file.
  virtual absl::StatusOr<WeightArray> Read(const std::string& name,
                                           const WeightShape& shape) const = 0;

  // Whether the tensor is there and is E4M3.
  virtual bool IsFp8(const std::string& name) const = 0;
  // Such a matrix, with the scales that the tensor `name` + "_scale" holds.
  virtual absl::StatusOr<Fp8Array> ReadFp8(const std::string& name, int rows, int cols) const = 0;
  // `count` finite numbers, none negative, from a tensor that holds as many or one for all.
  virtual absl::StatusOr<std::vector<float>> ReadScales(const std::string& name,
                                                        int count) const = 0;

  // An I64 tensor of one dimension.
  virtual absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& name,
                                                            int64_t size) const = 0;

  // Random weights can Read() any tensor, and have none.
  virtual bool Has(const std::string& name) const = 0;

  // A short hex string over the name, type, shape and content of every tensor, however they are cut
  // into files. Reads all of them, on every core.
  virtual std::string Digest() const = 0;
};

}  // namespace baton
