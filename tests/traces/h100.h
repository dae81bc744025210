// What Llama-3.1-8B in BF16 costs on one H100. docs/placement.md says where each number is from.
#pragma once

#include <algorithm>

namespace baton::h100 {

inline constexpr int kMaxModelLen = 131'072;
inline constexpr int kPoolTokens = 435'200;
inline constexpr double kKvBytesPerToken = 131'072;

// The matrix products take as long for a few rows as for one.
inline constexpr double kStepSeconds = 5.39e-3;
inline constexpr double kRowSeconds = (82.7e-3 - 6.75e-3) / (4096 - 256);

// For one row and one key. Two products of 4,096 multiply-adds in each of 32 layers.
inline constexpr double kPromptAttentionSeconds = 4.0 * 4096 * 32 / 323e12;
inline constexpr double kDecodeAttentionSeconds = kKvBytesPerToken / 2464e9;

inline constexpr double kTransferSecondsPerToken = kKvBytesPerToken / 25e9;
inline constexpr double kHandoffSeconds = 5e-3;

// `prompt_keys` and `decode_keys` are the keys that rows of each kind read, summed over the rows.
inline double StepSeconds(int rows, double prompt_keys, double decode_keys) {
  const double products = std::max(kStepSeconds, 6.75e-3 + (rows - 256) * kRowSeconds);
  return products + prompt_keys * kPromptAttentionSeconds + decode_keys * kDecodeAttentionSeconds;
}

}  // namespace baton::h100
