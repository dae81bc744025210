// What several kernels share, written in the primitives.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/cuda/kernels/kernels.h"
#include "base/fp8.h"

#ifdef __CUDACC__
#include "backend/cuda/kernels/primitives.h"
#else
#include "backend/cuda/emulator/primitives.h"
#endif

namespace baton::gpu {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreads = 1024;
inline constexpr float kMinusInfinity = -INFINITY;
inline constexpr float kLog2E = 1.44269504F;

BATON_DEVICE int Lane() { return static_cast<int>(threadIdx.x % kWarpSize); }
BATON_DEVICE int Warp() { return static_cast<int>(threadIdx.x / kWarpSize); }

BATON_DEVICE float FromBf16(uint16_t bits) { return FloatOf(uint32_t{bits} << 16); }
BATON_DEVICE uint16_t RoundToBf16(float value) { return static_cast<uint16_t>(PackBf16(value, 0)); }

// The two FP8 in the low half of `bytes` as two BF16, which hold them exactly. NaN becomes finite.
BATON_DEVICE uint32_t WidenFp8s(uint32_t bytes) {
  const uint32_t apart = (bytes & 0xffU) << 8 | (bytes & 0xff00U) << 16;
  // The fields move to their places in a BF16, and a factor of 2^120 mends the exponent's bias.
  return MultiplyBf16s((apart & 0x80008000U) | (apart & 0x7f007f00U) >> 4, 0x7b807b80U);
}

// The key with that number for one KV head, which `block` holds. Its value is ValueOffset()
// further.
template <typename Element>
BATON_DEVICE Element* KeyAt(const KvLayer& kv, BlockId block, int kv_head, int key) {
  const int64_t head = int64_t{block} * kv.kv_heads + kv_head;
  return static_cast<Element*>(kv.data) +
         (head * 2 * kv.block_size + (key & (kv.block_size - 1))) * kv.head_size;
}
BATON_DEVICE int ValueOffset(const KvLayer& kv) { return kv.block_size * kv.head_size; }

struct Sum {
  template <typename T>
  BATON_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  BATON_DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
  BATON_DEVICE uint64_t operator()(uint64_t a, uint64_t b) const { return a > b ? a : b; }
};

// Reduces each run of kLanes lanes in a fixed order, and gives all of them the result.
template <int kLanes = kWarpSize, typename T, typename Op>
BATON_DEVICE T WarpReduce(T value, Op op) {
  BATON_UNROLL
  for (int mask = kLanes / 2; mask > 0; mask /= 2) value = op(value, ShuffleXor(value, mask));
  return value;
}

struct ReduceScratch {
  uint64_t slots[kMaxThreads / kWarpSize];
};

// The same over the thread block. Zero must be the identity of `op`.
template <typename T, typename Op>
BATON_DEVICE T BlockReduce(T value, Op op, ReduceScratch& scratch) {
  T* slots = reinterpret_cast<T*>(scratch.slots);
  value = WarpReduce(value, op);
  if (Lane() == 0) slots[Warp()] = value;
  SyncThreads();
  value = Lane() < static_cast<int>(blockDim.x / kWarpSize) ? slots[Lane()] : T{0};
  SyncThreads();
  return WarpReduce(value, op);
}

}  // namespace baton::gpu
