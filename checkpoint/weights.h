// A model's tensors on the host, as BF16.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/bf16.h"

namespace baton {

// One tensor, row-major. It keeps its memory (its own, or a mapped file) alive, and copies share
// it.
struct WeightArray {
  std::span<const Bf16> values;
  std::shared_ptr<const void> owner;

  const Bf16* data() const { return values.data(); }
  size_t size() const { return values.size(); }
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

  // An I64 tensor of one dimension.
  virtual absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& name,
                                                            int64_t size) const = 0;

  // Random weights can read any tensor, and have none.
  virtual bool Has(const std::string& name) const = 0;

  // A short hex string over the name, type, shape and content of every tensor, however they are cut
  // into files. Reads all of them, on every core.
  virtual std::string Digest() const = 0;
};

}  // namespace baton
