// The kernels that work along one row: norms, rotation, softmax and the sampler's passes.
#if defined(BATON_CPU_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef BATON_CPU_ROWS
#undef BATON_CPU_ROWS
#else
#define BATON_CPU_ROWS
#endif

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace baton::cpu::HWY_NAMESPACE {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename T>
void RmsNormAs(const float* in, const float* weight, float eps, int count, T* out) {
  Floats squares = hn::Zero(kF32);
  for (int i = 0; i < count; i += kLanes) squares = hn::MulAdd(Get(in + i), Get(in + i), squares);
  const Floats scale = All(1 / std::sqrt(hn::ReduceSum(kF32, squares) / count + eps));
  for (int i = 0; i < count; i += kLanes) {
    Put(hn::Mul(hn::Mul(Get(in + i), scale), Get(weight + i)), out + i);
  }
}

inline void RmsNorm(const float* in, const float* weight, float eps, int count, void* operand) {
  RmsNormAs(in, weight, eps, count, static_cast<Operand*>(operand));
}

inline void Rotate(const float* angles, int half, float* head) {
  for (int i = 0; i < half; i += kLanes) {
    const Floats cos = Get(angles + i);
    const Floats sin = Get(angles + half + i);
    const Floats first = Get(head + i);
    const Floats second = Get(head + half + i);
    Put(hn::NegMulAdd(second, sin, hn::Mul(first, cos)), head + i);
    Put(hn::MulAdd(first, sin, hn::Mul(second, cos)), head + half + i);
  }
}

inline void TransformHead(const void* operand, const HeadTransform& transform, Tensor out) {
  const int size = out.cols;
  HWY_ALIGN float head[kMaxHeadSize];
  for (int i = 0; i < size; i += kLanes) {
    const Floats value = Get(static_cast<const Operand*>(operand) + i);
    Put(transform.bias ? hn::Add(value, Get(transform.bias + i)) : value, head + i);
  }
  if (transform.norm) RmsNormAs(head, transform.norm, transform.norm_eps, size, head);
  if (transform.angles) Rotate(transform.angles, size / 2, head);
  for (int i = 0; i < size; i += kLanes) {
    if (out.dtype == DType::kF32) {
      Put(Get(head + i), static_cast<float*>(out.data) + i);
    } else {
      Put(Get(head + i), static_cast<hwy::bfloat16_t*>(out.data) + i);
    }
  }
}

// Leaves the scaled scores in `scores`, and returns the largest of them and `max` in every lane.
HWY_INLINE Floats ScaleAndMask(const float* from, int visible, Floats scale, Floats max,
                               Floats (&scores)[kTileKeys / kLanes]) {
#pragma GCC unroll 16
  for (int v = 0; v < kTileKeys / kLanes; ++v) scores[v] = hn::Mul(Get(from + v * kLanes), scale);
  if (visible < kTileKeys) {
#pragma GCC unroll 16
    for (int v = 0; v < kTileKeys / kLanes; ++v) {
      const auto seen = hn::Lt(hn::Iota(kF32, 0), All(visible - v * kLanes));
      scores[v] = hn::IfThenElse(seen, scores[v], All(-kInfinity));
    }
  }
#pragma GCC unroll 16
  for (const Floats& score : scores) max = hn::Max(max, score);
  return hn::MaxOfLanes(kF32, max);
}

inline void Softmax(const SoftmaxTile& tile) {
  const int head_size = tile.head_size;
  const Floats scale = All(tile.key_scale / std::sqrt(static_cast<float>(head_size)));
  for (int query = 0; query < tile.queries; ++query) {
    SoftmaxState& state = tile.states[query];
    Floats scores[kTileKeys / kLanes];
    const Floats max = ScaleAndMask(tile.scores + query * kTileKeys, tile.visible[query], scale,
                                    All(state.max), scores);
    const Floats decay = Exp(hn::Sub(All(state.max), max));
    Operand* weights = static_cast<Operand*>(tile.weights) + query * kTileKeys;
    Floats sum = hn::Zero(kF32);
#pragma GCC unroll 16
    for (int v = 0; v < kTileKeys / kLanes; ++v) {
      const Floats weight = Exp(hn::Sub(scores[v], max));
      sum = hn::Add(sum, weight);
      Put(weight, weights + v * kLanes);
    }
    for (int i = 0; i < head_size; i += kLanes)
      Put(hn::Mul(Get(state.out + i), decay), state.out + i);
    state.max = hn::GetLane(max);
    state.sum = state.sum * hn::GetLane(decay) + hn::ReduceSum(kF32, sum);
  }
}

inline void Fold(const SoftmaxState& next, int head_size, SoftmaxState& total) {
  const float max = std::max(total.max, next.max);
  const Floats old_share = Exp(All(total.max - max));
  const Floats new_share = Exp(All(next.max - max));
  for (int i = 0; i < head_size; i += kLanes) {
    Put(hn::MulAdd(Get(next.out + i), new_share, hn::Mul(Get(total.out + i), old_share)),
        total.out + i);
  }
  total.sum = total.sum * hn::GetLane(old_share) + next.sum * hn::GetLane(new_share);
  total.max = max;
}

inline void Normalize(const SoftmaxState& state, int head_size, float value_scale, void* operand) {
  const Floats scale = All(value_scale / state.sum);
  for (int i = 0; i < head_size; i += kLanes) {
    Put(hn::Mul(Get(state.out + i), scale), static_cast<Operand*>(operand) + i);
  }
}

inline float MakeFinite(float* values, int count) {
  const Floats highest = All(std::numeric_limits<float>::max());
  const Floats lowest = hn::Neg(highest);
  Floats max = lowest;
  for (int i = 0; i < count; i += kLanes) {
    Floats value = Get(values + i, count - i, -kInfinity);
    value = hn::IfThenElse(hn::Gt(value, lowest), hn::Min(value, highest), lowest);
    Put(value, values + i, count - i);
    max = hn::Max(max, value);
  }
  return hn::ReduceMax(kF32, max);
}

inline void Temper(const float* in, int count, float max, float temperature, float* out) {
  for (int i = 0; i < count; i += kLanes) {
    const Floats below = hn::Sub(Get(in + i, count - i, 0), All(max));
    Put(hn::Div(below, All(temperature)), out + i, count - i);
  }
}

inline double Exponentiate(const float* in, int count, float max, float* out) {
  // A float sum over the whole vocabulary would drop the small terms.
  constexpr int kRun = 512;
  double total = 0;
  for (int start = 0; start < count; start += kRun) {
    Floats sum = hn::Zero(kF32);
    for (int i = start; i < std::min(count, start + kRun); i += kLanes) {
      const Floats value = Exp(hn::Sub(Get(in + i, count - i, -kInfinity), All(max)));
      Put(value, out + i, count - i);
      sum = hn::Add(sum, value);
    }
    total += hn::ReduceSum(kF32, sum);
  }
  return total;
}

inline int Select(const float* values, int count, float low, float high, int32_t* indices) {
  const hn::Rebind<int32_t, decltype(kF32)> ints;
  int found = 0;
  for (int i = 0; i < count; i += kLanes) {
    const Floats value = Get(values + i, count - i, std::numeric_limits<float>::quiet_NaN());
    const auto inside = hn::And(hn::Ge(value, All(low)), hn::Le(value, All(high)));
    found +=
        hn::CompressStore(hn::Iota(ints, i), hn::RebindMask(ints, inside), ints, indices + found);
  }
  return found;
}

}  // namespace baton::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
