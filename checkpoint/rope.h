#pragma once

#include <vector>

#include "checkpoint/model_config.h"

namespace baton {

// [head_size / 2]: the radians by which each pair of a head turns from one position to the next.
// This is transformers' `inv_freq`, rounded to float at the same steps.
std::vector<float> RopeFrequencies(const ModelConfig& config);

// What the sines and cosines are multiplied by: 1, but for YaRN.
float RopeAmplitude(const ModelConfig& config);

}  // namespace baton
