// Matrices from BF16 to FP8 and back, on every core.
#pragma once

#include "checkpoint/weights.h"

namespace baton {

// Each row gets the scale that makes its largest value the largest of FP8.
Fp8Array Quantize(const WeightArray& matrix, int rows);

WeightArray Dequantize(const Fp8Array& matrix);

}  // namespace baton
