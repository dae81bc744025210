// The nouns that every folder shares. Valid C++17, because CUDA kernels include it.
#pragma once

#include <cstdint>

namespace baton {

using TokenId = int32_t;
using BlockId = int32_t;

// The most alternatives that a request may ask for beside each token.
inline constexpr int kMaxTopLogprobs = 20;
// The most tokens in a request's logit_bias.
inline constexpr int kMaxBiases = 1024;

}  // namespace baton
