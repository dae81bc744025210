// What the sampler takes and gives. Valid C++17, because CUDA kernels include it.
//
// For one row of logits, in this order:
//   1. Logprobs, if asked for, are the log-softmax of the logits as they came.
//   2. Each seen token's logit gains its bias, and is divided by `repetition_penalty` (multiplied,
//      if negative). Then frequency_penalty * count, and presence_penalty if count > 0, are
//      subtracted. If the row has a mask, the other tokens drop out.
//   3. At temperature 0 the largest logit wins. Otherwise logits are divided by the temperature.
//   4. min-p, then top-k, then top-p over what is left, each keep the tokens at or above some
//      threshold. Equal logits stay or go together, and the largest always stays.
//   5. The largest logit + Gumbel noise wins. The noise is a pure function of (seed, choice,
//      position, token id).
// Ties go to the lower id. Whatever the logits hold, NaN included, the token is in the vocabulary
// and in the mask.
#pragma once

#include <cstdint>

#include "base/types.h"

namespace baton {

struct SamplingParams {
  float temperature = 1;
  int top_k = 0;  // 0 keeps all.
  float top_p = 1;
  float min_p = 0;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  float repetition_penalty = 1;
  uint64_t seed = 0;
  uint32_t choice = 0;
  bool logprobs = false;
  int top_logprobs = 0;  // At most kMaxTopLogprobs, and only with `logprobs`.
};

// A token that the prompt or the output holds, or that the request biases.
struct SeenToken {
  static constexpr int kOnlyBiased = -1;  // As a count: no penalty applies.

  TokenId token;
  int count;  // In the output alone.
  float bias = 0;
};

struct TokenLogprob {
  TokenId token = 0;
  float logprob = 0;
};

struct Sample {
  TokenId token = 0;
  float logprob = 0;  // 0 unless logprobs were asked for.
  int num_top = 0;
  TokenLogprob top[kMaxTopLogprobs];  // Most likely first.
};

}  // namespace baton
