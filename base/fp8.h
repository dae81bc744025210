// FP8 as E4M3: a sign, four bits of exponent and three of fraction, with no infinity. Valid C++17,
// on the host and in kernels.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/host_device.h"

namespace baton {

struct Fp8 {
  uint8_t bits;
};

inline constexpr float kMaxFp8 = 448;

// Rounds to nearest, ties to even. Whatever is too large saturates, and so does NaN.
BATON_HOST_DEVICE inline Fp8 ToFp8(float value) {
  constexpr uint32_t kLeastExponent = 127 - 6;  // As a float has it. Subnormals share its step.
  const auto bits_of = [](float x) {
    uint32_t bits = 0;
    memcpy(&bits, &x, sizeof(bits));
    return bits;
  };
  const float size = fabsf(value) < kMaxFp8 ? fabsf(value) : kMaxFp8;
  const uint32_t exponent = bits_of(size < 0x1p-6F ? 0x1p-6F : size) >> 23;
  // The last place of this float is one step of FP8, so adding it rounds, and counts the steps.
  const uint32_t rounder_bits = (exponent + 20) << 23;
  float rounder = 0;
  memcpy(&rounder, &rounder_bits, sizeof(rounder));
  const uint32_t steps = bits_of(size + rounder) - rounder_bits;
  const uint32_t sign = bits_of(value) >> 24 & 0x80;
  return {static_cast<uint8_t>(sign | (8 * (exponent - kLeastExponent) + steps))};
}

inline float FromFp8(Fp8 value) {
  const int code = value.bits & 0x7f;
  const int steps = code < 8 ? code : (8 + code % 8) << (code / 8 - 1);
  const float size = code == 0x7f ? NAN : static_cast<float>(steps) * 0x1p-9F;
  return value.bits < 0x80 ? size : -size;
}

// What to divide values by so that the largest of them in size becomes kMaxFp8. Never 0.
BATON_HOST_DEVICE inline float Fp8Scale(float largest) {
  return (largest > 0x1p-40F ? largest : 0x1p-40F) / kMaxFp8;
}

}  // namespace baton
