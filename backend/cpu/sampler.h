// The sampler of backend/sampling.h, in a few linear passes over the vocabulary.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/batch.h"
#include "backend/cpu/kernels.h"

namespace baton::cpu {

// Holds scratch memory, so each thread needs its own.
class Sampler {
 public:
  Sampler(const Kernels& kernels, int vocab_size);

  // Overwrites `logits`, which is [vocab_size].
  Sample Run(const SampleRow& row, float* logits);

 private:
  TokenId Choose(const SampleRow& row, const float* logits, float max);
  // Sets the scores of the tokens that the row bars to minus infinity, and returns the largest
  // left.
  float ApplyMask(const SampleRow& row);
  // The lowest of `scores_` that min-p, top-k and top-p keep.
  float LowestKept(const SamplingParams& params);
  // Among the scores down to `floor`, the highest such that it and those above it weigh
  // needed(the weight of all), or `floor` if none does.
  template <typename Weight, typename Needed>
  float Cutoff(float floor, Weight weight, Needed needed);
  TokenId GumbelMax(float floor, uint64_t key);
  // The tokens with scores from `low` to `high`, in order. Valid until the next call.
  std::span<const TokenId> Select(float low, float high);

  const Kernels& kernels_;
  const int vocab_size_;
  std::vector<float> scores_;   // [vocab_size]: after the temperature, the largest is 0.
  std::vector<float> weights_;  // [vocab_size]: exponentials.
  std::vector<TokenId> selected_;
  std::vector<uint32_t> mask_;
};

}  // namespace baton::cpu
