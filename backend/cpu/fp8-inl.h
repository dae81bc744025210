// FP8 on processors that have none: its values, in the types that the one product takes.
#if defined(BATON_CPU_FP8) == defined(HWY_TARGET_TOGGLE)
#ifdef BATON_CPU_FP8
#undef BATON_CPU_FP8
#else
#define BATON_CPU_FP8
#endif

#include "backend/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace baton::cpu::HWY_NAMESPACE {

// The bits of the float that equals the FP8 in each lane's top byte.
template <typename Words>
HWY_INLINE hn::Vec<Words> WidenTopBytes(Words words, hn::Vec<Words> bits) {
  const hn::Rebind<float, Words> floats;
  const auto code = hn::And(hn::ShiftRight<4>(bits), hn::Set(words, 0x7f << 20));
  const auto normal = hn::BitCast(floats, hn::Add(code, hn::Set(words, (127 - 7) << 23)));
  // This is the value if the exponent is 0, and otherwise no less than `normal`. The shorter way,
  // through subnormal floats, is very slow on some processors.
  const auto subnormal = hn::MulSub(normal, hn::Set(floats, 2), hn::Set(floats, 0x1p-6F));
  return hn::OrAnd(hn::BitCast(words, hn::Min(normal, subnormal)), bits, hn::Set(words, 1U << 31));
}

inline void WidenStrip(const Fp8Pair* from, int stride, int pairs, int cols, Pair* to) {
  const hn::CappedTag<uint32_t, 8> words;
  const hn::Rebind<uint16_t, decltype(words)> narrow;
  for (int pair = 0; pair < pairs; ++pair, from += stride, to += kStripCols) {
    for (int col = 0; col < cols; col += hn::MaxLanes(words)) {
      const auto both =
          hn::PromoteTo(words, hn::LoadU(narrow, reinterpret_cast<const uint16_t*>(from + col)));
      const auto even = WidenTopBytes(words, hn::ShiftLeft<24>(both));
      const auto odd = WidenTopBytes(words, hn::ShiftLeft<16>(both));
      hn::Store(hn::Or(hn::ShiftRight<16>(even), odd), words,
                reinterpret_cast<uint32_t*>(to + col));
    }
  }
}

inline float RoundToFp8(const void* operand, int count, void* rounded) {
  const auto* in = static_cast<const Operand*>(operand);
  Floats largest = hn::Zero(kF32);
  for (int i = 0; i < count; i += kLanes) largest = hn::Max(largest, hn::Abs(Get(in + i)));
  const float scale = Fp8Scale(hn::ReduceMax(kF32, largest));
  const Floats exponent_mask = hn::BitCast(kF32, hn::Set(kU32, 0xff << 23));
  for (int i = 0; i < count; i += kLanes) {
    const Floats value = hn::Div(Get(in + i), All(scale));
    const Floats size = hn::Min(hn::Abs(value), All(kMaxFp8));
    const Floats power = hn::Max(hn::And(size, exponent_mask), All(0x1p-6F));
    const Floats rounder = hn::Mul(power, All(0x1p20F));
    Put(hn::CopySignToAbs(hn::Sub(hn::Add(size, rounder), rounder), value),
        static_cast<Operand*>(rounded) + i);
  }
  return scale;
}

}  // namespace baton::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
