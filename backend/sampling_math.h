// The formulas of sampling.h that every back end shares. Valid C++17, on the host and in kernels.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/sampling.h"
#include "base/host_device.h"
#include "base/types.h"

namespace baton {

// Step 2 of sampling.h.
BATON_HOST_DEVICE inline float Penalize(float logit, SeenToken seen, const SamplingParams& params) {
  logit += seen.bias;
  if (seen.count == SeenToken::kOnlyBiased) return logit;
  logit = logit < 0 ? logit * params.repetition_penalty : logit / params.repetition_penalty;
  logit = fmaf(-params.frequency_penalty, static_cast<float>(seen.count), logit);
  return seen.count > 0 ? logit - params.presence_penalty : logit;
}

// One output of SplitMix64: the `counter`th of the stream that starts at `state`.
BATON_HOST_DEVICE inline uint64_t SplitMix(uint64_t state, uint64_t counter) {
  uint64_t bits = state + (counter + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// What the noise of all tokens at one position has in common.
BATON_HOST_DEVICE inline uint64_t NoiseKey(uint64_t seed, uint32_t choice, int position) {
  return SplitMix(SplitMix(seed, choice), position);
}

BATON_HOST_DEVICE inline uint32_t NoiseBits(uint64_t key, TokenId token) {
  return static_cast<uint32_t>(SplitMix(key, token) >> 32);
}

// Strictly inside (0, 1), and finest near 0.
BATON_HOST_DEVICE inline float Uniform(uint32_t bits) {
  const float uniform = (static_cast<float>(bits) + 0.5F) * 0x1p-32F;
  return uniform < 1 ? uniform : 1 - 0x1p-24F;
}

// From -2.82 to 22.9, and at most -log(Uniform(bits)). Small uniforms give the large noise, so that
// rare tokens keep their true chance.
BATON_HOST_DEVICE inline float Gumbel(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return -logf(-log1pf(-Uniform(bits)));
#else
  // In double, so that the last digit of the host's maths library is rounded away.
  return static_cast<float>(-std::log(-std::log1p(-static_cast<double>(Uniform(bits)))));
#endif
}

// What is added to a token's logit, after the temperature.
BATON_HOST_DEVICE inline float GumbelNoise(uint64_t key, TokenId token) {
  return Gumbel(NoiseBits(key, token));
}

}  // namespace baton
