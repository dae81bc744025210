#include "backend/cpu/kernels.h"

// Few targets keep the build short. AVX3 is Highway's name for AVX-512, and AVX3_ZEN4 has BF16.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/kernels.cc"
#include "hwy/foreach_target.h"

// These must follow foreach_target.h.
#include "backend/cpu/fp8-inl.h"
#include "backend/cpu/product-inl.h"
#include "backend/cpu/rows-inl.h"

namespace baton::cpu::HWY_NAMESPACE {

const Kernels kKernels = {
    .target = hwy::TargetName(HWY_TARGET),
    .operand_type = kBf16Operands ? DType::kBf16 : DType::kF32,
    .multiply = Multiply,
    .finish = Finish,
    .fill_strip = FillStrip,
    .widen_strip = WidenStrip,
    .round_to_fp8 = RoundToFp8,
    .rms_norm = RmsNorm,
    .transform_head = TransformHead,
    .softmax_tile = Softmax,
    .fold = Fold,
    .normalize = Normalize,
    .make_finite = MakeFinite,
    .temper = Temper,
    .exponentiate = Exponentiate,
    .select = Select,
    .read = Read,
    .spin = Spin,
};

}  // namespace baton::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace baton::cpu {

std::vector<const Kernels*> SupportedKernels() {
  std::vector<const Kernels*> supported;
  // Highway's own dispatch would keep Intel's processors from the target named after AMD's.
#if HWY_TARGETS & HWY_AVX3_ZEN4
  if (hwy::SupportedTargets() & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) {
    supported.push_back(&N_AVX3_ZEN4::kKernels);
  }
#endif
#if HWY_TARGETS & HWY_AVX3
  if (hwy::SupportedTargets() & HWY_AVX3) supported.push_back(&N_AVX3::kKernels);
#endif
#if HWY_TARGETS & HWY_AVX2
  if (hwy::SupportedTargets() & HWY_AVX2) supported.push_back(&N_AVX2::kKernels);
#endif
  supported.push_back(&HWY_STATIC_DISPATCH(kKernels));
  return supported;
}

}  // namespace baton::cpu
#endif
