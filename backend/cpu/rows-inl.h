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
#include <utility>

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

// One vector of a query's scaled scores, with minus infinity for the keys that it does not see.
HWY_INLINE Floats Scores(const SoftmaxTile& tile, int query, int key, Floats scale) {
  const Floats scores = hn::Mul(Get(tile.scores + query * kTileKeys + key), scale);
  if (HWY_LIKELY(tile.visible[query] == kTileKeys)) return scores;
  const auto seen = hn::Lt(hn::Iota(kF32, 0), All(tile.visible[query] - key));
  return hn::IfThenElse(seen, scores, All(-kInfinity));
}

// For at most kLanes queries. Taking each stage for all of them keeps the chains of dependent
// instructions short, and lets one exponential give every decay.
HWY_INLINE void SoftmaxOfRun(const SoftmaxTile& tile, int first, int count, Floats scale) {
  HWY_ALIGN float decays[kLanes] = {};
  for (int i = 0; i < count; ++i) {
    SoftmaxState& state = tile.states[first + i];
    Floats max = All(state.max);
#pragma GCC unroll 16
    for (int key = 0; key < kTileKeys; key += kLanes) {
      max = hn::Max(max, Scores(tile, first + i, key, scale));
    }
    const float old_max = std::exchange(state.max, hn::ReduceMax(kF32, max));
    decays[i] = old_max - state.max;
  }
  Put(Exp(Get(decays)), decays);
  for (int i = 0; i < count; ++i) {
    SoftmaxState& state = tile.states[first + i];
    Operand* weights = static_cast<Operand*>(tile.weights) + (first + i) * kTileKeys;
    const Floats max = All(state.max);
    Floats sum = hn::Zero(kF32);
#pragma GCC unroll 16
    for (int key = 0; key < kTileKeys; key += kLanes) {
      const Floats weight = Exp(hn::Sub(Scores(tile, first + i, key, scale), max));
      sum = hn::Add(sum, weight);
      Put(weight, weights + key);
    }
    const Floats decay = All(decays[i]);
    for (int col = 0; col < tile.head_size; col += kLanes) {
      Put(hn::Mul(Get(state.out + col), decay), state.out + col);
    }
    state.sum = state.sum * decays[i] + hn::ReduceSum(kF32, sum);
  }
}

inline void Softmax(const SoftmaxTile& given) {
  const SoftmaxTile tile = given;  // A copy, which no store can be suspected of changing.
  const Floats scale = All(tile.key_scale / std::sqrt(static_cast<float>(tile.head_size)));
  for (int first = 0; first < tile.queries; first += kLanes) {
    SoftmaxOfRun(tile, first, std::min(kLanes, tile.queries - first), scale);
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
