// What all kernels share. Like each *-inl.h, Highway includes it once for every target.
#if defined(BATON_CPU_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef BATON_CPU_VECTORS
#undef BATON_CPU_VECTORS
#else
#define BATON_CPU_VECTORS
#endif

#include <cmath>
#include <type_traits>

#include "backend/cpu/kernels.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace baton::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::Vec<hn::ScalableTag<float>>;
inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::Rebind<hwy::bfloat16_t, decltype(kF32)> kNarrow;
inline constexpr hn::RebindToUnsigned<decltype(kF32)> kU32;
inline constexpr int kLanes = hn::MaxLanes(kF32);

// Without BF16 arithmetic, operands would have to be widened as well as weights. The portable
// target lets Highway emulate the BF16 dot product, so that any processor can test that path.
inline constexpr bool kBf16Operands = HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3;
using Operand = std::conditional_t<kBf16Operands, hwy::bfloat16_t, float>;

HWY_INLINE Floats Get(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE Floats Get(const hwy::bfloat16_t* from) {
  return hn::PromoteTo(kF32, hn::LoadU(kNarrow, from));
}

// Stores `count` lanes, or all if there are fewer.
HWY_INLINE void Put(Floats values, float* to, int count = kLanes) {
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(values, kF32, to);
  hn::StoreN(values, kF32, to, count);
}
HWY_INLINE void Put(Floats values, hwy::bfloat16_t* to, int count = kLanes) {
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(hn::DemoteTo(kNarrow, values), kNarrow, to);
  hn::StoreN(hn::DemoteTo(kNarrow, values), kNarrow, to, count);
}

HWY_INLINE Floats All(float value) { return hn::Set(kF32, value); }

// Loads `count` lanes, or all if there are fewer, with `padding` in the rest.
HWY_INLINE Floats Get(const float* from, int count, float padding) {
  return HWY_LIKELY(count >= kLanes) ? Get(from) : hn::LoadNOr(All(padding), kF32, from, count);
}

// e^x for x <= 0, within 3e-7 of it. Exactly 1 at 0, and 0 below -64, which keeps slow subnormals
// out of the products that follow.
HWY_INLINE Floats Exp(Floats x) {
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the low bits as a biased exponent.
  const Floats rounder = All(0x1.8p23F + 127);
  const Floats shifted = hn::MulAdd(x, All(1.44269504F), rounder);
  const Floats n = hn::Sub(shifted, rounder);
  const Floats r = hn::MulAdd(n, All(2.12194440e-4F), hn::MulAdd(n, All(-0.693359375F), x));
  Floats series = hn::MulAdd(r, All(1.0F / 720), All(1.0F / 120));
  series = hn::MulAdd(r, series, All(1.0F / 24));
  series = hn::MulAdd(r, series, All(1.0F / 6));
  series = hn::MulAdd(r, series, All(0.5F));
  series = hn::MulAdd(r, series, All(1));
  series = hn::MulAdd(r, series, All(1));
  const Floats power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kU32, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, All(-64)), hn::Mul(series, power));
}

}  // namespace baton::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
