// The state that attention keeps for a query, and the one function that joins two of them: over
// partitions in registers, over partitions in memory, and over shards.
#pragma once

#include "backend/cuda/kernels/common.h"

namespace baton::gpu {

// The softmax of one query over some keys, with this thread's kCount elements of the output.
// Scores are in powers of 2.
template <int kCount>
struct State {
  float max;
  float sum;
  float out[kCount];
};

template <int kCount>
BATON_DEVICE void Clear(State<kCount>& state) {
  state.max = kMinusInfinity;
  state.sum = 0;
  BATON_UNROLL
  for (float& out : state.out) out = 0;
}

// What to subtract from scores, so that a state with no keys gives weights of 0 and not NaN.
BATON_DEVICE float Shift(float max) { return max == kMinusInfinity ? 0 : max; }

// The empty state is its identity on both sides.
template <int kCount>
BATON_DEVICE void Fold(State<kCount>& left, const State<kCount>& right) {
  const float max = fmaxf(left.max, right.max);
  const float left_weight = Exp2(left.max - Shift(max));
  const float right_weight = Exp2(right.max - Shift(max));
  left.max = max;
  left.sum = fmaf(right.sum, right_weight, left.sum * left_weight);
  BATON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    left.out[i] = fmaf(right.out[i], right_weight, left.out[i] * left_weight);
  }
}

// Writes elements 2 i and 2 i + 1 to to[i * stride]. Adding 0 drops the sign of a zero, which is
// the one thing that a weight of 0 can change.
template <int kCount>
BATON_DEVICE void StoreOutput(const State<kCount>& state, float value_scale, uint16_t* to,
                              int stride) {
  const float scale = value_scale / state.sum;
  BATON_UNROLL
  for (int i = 0; i < kCount / 2; ++i) {
    *reinterpret_cast<uint32_t*>(to + i * stride) =
        PackBf16(fmaf(state.out[2 * i], scale, 0), fmaf(state.out[2 * i + 1], scale, 0));
  }
}

template <int kHeadSize>
constexpr int kPartialFloats = PartialFloats(kHeadSize);

// The partial of one head, in an array of [partials or rows, heads] of them.
template <int kHeadSize>
BATON_DEVICE float* PartialAt(float* partials, int index, int heads, int head) {
  return partials + (int64_t{index} * heads + head) * kPartialFloats<kHeadSize>;
}

// Writes elements 2 i and 2 i + 1 to the partial from col + i * stride. The thread with column 0
// writes the rest. It drops the sign of a zero as StoreOutput() does.
template <int kHeadSize, int kCount>
BATON_DEVICE void StorePartial(const State<kCount>& state, float* partial, int col, int stride) {
  BATON_UNROLL
  for (int i = 0; i < kCount; ++i) partial[col + i / 2 * stride + i % 2] = state.out[i] + 0.0F;
  if (col != 0) return;
  partial[kHeadSize] = state.max;
  partial[kHeadSize + 1] = state.sum;
  partial[kHeadSize + 2] = 0;
  partial[kHeadSize + 3] = 0;
}

}  // namespace baton::gpu
