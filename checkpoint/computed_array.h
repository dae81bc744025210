#pragma once

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "checkpoint/weights.h"

namespace baton {

// Writes the values from index `first` on, a multiple of 1,024.
using FillPart = absl::FunctionRef<void(size_t first, std::span<Bf16> part)>;

// An array of `size` values, filled on every core.
WeightArray ComputedArray(size_t size, FillPart fill);

// Writes consecutive values of a tensor, from index `first` on.
using FillRun = absl::FunctionRef<void(size_t first, std::span<Bf16> run)>;

// The same for a window of a tensor of that shape.
WeightArray ComputedWindow(const WeightShape& shape, Window window, FillRun fill);

}  // namespace baton
