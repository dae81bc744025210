#include "backend/cpu/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "absl/log/check.h"
#include "backend/sampling_math.h"

namespace baton::cpu {
namespace {

// No noise can lift a score this far below the best, and a million of them weigh less than 1e-7.
constexpr float kHopeless = -32;
// Probabilities are added as integers of this unit, so that every order gives the same sum.
constexpr float kWeightUnit = 0x1p-40F;

// Fills `top` with the largest logits, in place of their logprobs.
void FindLargest(std::span<const float> logits, std::span<TokenLogprob> top) {
  if (top.empty()) return;
  std::ranges::fill(top, TokenLogprob{0, -std::numeric_limits<float>::infinity()});
  for (TokenId token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= top.back().logprob) continue;
    size_t rank = top.size() - 1;
    for (; rank > 0 && top[rank - 1].logprob < logits[token]; --rank) top[rank] = top[rank - 1];
    top[rank] = {token, logits[token]};
  }
}

}  // namespace

Sampler::Sampler(const Kernels& kernels, int vocab_size)
    : kernels_(kernels),
      vocab_size_(vocab_size),
      scores_(vocab_size),
      weights_(vocab_size),
      selected_(vocab_size + kSelectPadding),
      mask_(TokenMask::WordsFor(vocab_size)) {}

Sample Sampler::Run(const SampleRow& row, float* logits) {
  const float max = kernels_.make_finite(logits, vocab_size_);
  Sample sample{.token = row.given_token ? *row.given_token : Choose(row, logits, max)};
  CHECK(sample.token >= 0 && sample.token < vocab_size_);
  if (!row.params.logprobs) return sample;

  const double log_sum = std::log(kernels_.exponentiate(logits, vocab_size_, max, weights_.data()));
  const auto logprob = [&](double logit) {
    return static_cast<float>(
        std::max<double>(logit - max - log_sum, std::numeric_limits<float>::lowest()));
  };
  sample.logprob = logprob(logits[sample.token]);
  sample.num_top = std::min({row.params.top_logprobs, kMaxTopLogprobs, vocab_size_});
  const std::span top(sample.top, sample.num_top);
  FindLargest({logits, scores_.size()}, top);
  for (TokenLogprob& entry : top) entry.logprob = logprob(entry.logprob);
  return sample;
}

TokenId Sampler::Choose(const SampleRow& row, const float* logits, float max) {
  const SamplingParams& params = row.params;
  if (!row.seen.empty() || row.write_mask) {
    std::copy_n(logits, vocab_size_, scores_.begin());
    for (const SeenToken& seen : row.seen) {
      CHECK(seen.token >= 0 && seen.token < vocab_size_);
      scores_[seen.token] = Penalize(scores_[seen.token], seen, params);
    }
    max = kernels_.make_finite(scores_.data(), vocab_size_);
    if (row.write_mask) max = ApplyMask(row);
    logits = scores_.data();
  }
  if (params.temperature == 0) {
    return static_cast<TokenId>(std::find(logits, logits + vocab_size_, max) - logits);
  }
  kernels_.temper(logits, vocab_size_, max, params.temperature, scores_.data());
  return GumbelMax(LowestKept(params), NoiseKey(params.seed, params.choice, row.position));
}

float Sampler::ApplyMask(const SampleRow& row) {
  constexpr float kBarred = -std::numeric_limits<float>::infinity();
  const TokenMask mask(mask_.data(), vocab_size_);
  row.write_mask(mask);
  float max = kBarred;
  for (TokenId token = 0; token < vocab_size_; ++token) {
    if (!mask.Allows(token)) {
      scores_[token] = kBarred;
    } else if (scores_[token] > max) {
      max = scores_[token];
    }
  }
  CHECK_GT(max, kBarred);
  return max;
}

std::span<const TokenId> Sampler::Select(float low, float high) {
  return std::span(selected_).first(
      kernels_.select(scores_.data(), vocab_size_, low, high, selected_.data()));
}

// A radix selection: magnitudes order as their bits do, and each pass fixes some more of them.
template <typename Weight, typename Needed>
float Sampler::Cutoff(float floor, Weight weight, Needed needed) {
  constexpr int kDigitBits = 11;
  const auto magnitude = [](float score) { return std::bit_cast<uint32_t>(std::fabs(score)); };
  const auto score = [](uint32_t bits) { return -std::bit_cast<float>(bits); };
  uint32_t least = 0;
  uint32_t most = magnitude(floor);
  uint64_t missing = 0;
  for (int shift = 2 * kDigitBits; shift >= 0; shift -= kDigitBits) {
    std::array<uint64_t, 1 << kDigitBits> buckets{};
    for (const TokenId token : Select(score(most), score(least))) {
      buckets[(magnitude(scores_[token]) - least) >> shift] += weight(token);
    }
    if (shift == 2 * kDigitBits) {
      const uint64_t total = std::reduce(buckets.begin(), buckets.end());
      missing = std::max<uint64_t>(1, needed(total));
      if (missing > total) return floor;
    }
    uint32_t digit = 0;
    while (buckets[digit] < missing) missing -= buckets[digit++];
    least += digit << shift;
    most = std::min(most, least + ((1U << shift) - 1));
  }
  return score(least);
}

TokenId Sampler::GumbelMax(float floor, uint64_t key) {
  // The noise is at most -log(uniform), which rules out nearly every token without a logarithm.
  constexpr uint32_t kRareBits = 1U << 24;
  constexpr float kMostCommonNoise = 5.6F;
  TokenId best = 0;
  float highest = -std::numeric_limits<float>::infinity();
  for (const TokenId token : Select(floor, 0)) {
    const uint32_t bits = NoiseBits(key, token);
    if (bits >= kRareBits && scores_[token] + kMostCommonNoise < highest) continue;
    if (const float noisy = scores_[token] + Gumbel(bits); noisy > highest) {
      highest = noisy;
      best = token;
    }
  }
  return best;
}

float Sampler::LowestKept(const SamplingParams& params) {
  float floor = std::clamp(static_cast<float>(std::log(double{params.min_p})), kHopeless, 0.0F);
  if (params.top_k > 0 && params.top_k < vocab_size_) {
    floor = Cutoff(floor, [](TokenId) { return 1; }, [&](uint64_t) { return params.top_k; });
  }
  if (params.top_p < 1) {
    kernels_.exponentiate(scores_.data(), vocab_size_, 0, weights_.data());
    floor = Cutoff(
        floor, [&](TokenId token) { return static_cast<int64_t>(weights_[token] / kWeightUnit); },
        [&](uint64_t total) { return std::ceil(static_cast<double>(total) * params.top_p); });
  }
  return floor;
}

}  // namespace baton::cpu
