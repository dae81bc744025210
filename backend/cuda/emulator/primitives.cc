// The warp-wide matrix instructions: mma.m16n8k16, mma.m16n8k32 and ldmatrix.x4. The kernels' tests
// are only as good as these layouts, which agree with CUTLASS's MMA_Traits and Copy_Traits.
#include "backend/cuda/emulator/primitives.h"

#include "absl/log/check.h"
#include "base/fp8.h"

namespace baton::gpu {
namespace {

using emulator::kLanes;

struct LoadOperands {
  uint32_t* out;
  const uint16_t* row;
};

template <bool kTransposed>
void LoadOp(void* const (&lanes)[kLanes]) {
  const auto row = [&](int matrix, int index) {
    return static_cast<LoadOperands*>(lanes[8 * matrix + index])->row;
  };
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto* mine = static_cast<LoadOperands*>(lanes[lane]);
    CHECK(reinterpret_cast<uintptr_t>(mine->row) % 16 == 0);
    const int group = lane >> 2;
    const int pair = 2 * (lane % 4);
    for (int matrix = 0; matrix < 4; ++matrix) {
      const uint32_t low = kTransposed ? row(matrix, pair)[group] : row(matrix, group)[pair];
      const uint32_t high =
          kTransposed ? row(matrix, pair + 1)[group] : row(matrix, group)[pair + 1];
      mine->out[matrix] = low | high << 16;
    }
  }
}

struct MmaOperands {
  float* c;
  const uint32_t* a;
  uint32_t b[2];
};

// kPerWord is 2 for BF16 and 4 for FP8.
template <int kPerWord>
float Element(uint32_t word, int i) {
  if (kPerWord == 4) return FromFp8({static_cast<uint8_t>(word >> (8 * i))});
  return ToFloat({static_cast<uint16_t>(word >> (16 * i))});
}

template <int kPerWord>
void MmaOp(void* const (&lanes)[kLanes]) {
  constexpr int kDepth = 8 * kPerWord;
  float a[16][kDepth];
  float b[kDepth][8];
  float c[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto* mine = static_cast<MmaOperands*>(lanes[lane]);
    const int group = lane >> 2;
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kPerWord; ++i) {
      const int half = i / kPerWord;
      const int k = half * kDepth / 2 + kPerWord * (lane % 4) + i % kPerWord;
      a[group][k] = Element<kPerWord>(mine->a[2 * half], i % kPerWord);
      a[group + 8][k] = Element<kPerWord>(mine->a[2 * half + 1], i % kPerWord);
      b[k][group] = Element<kPerWord>(mine->b[half], i % kPerWord);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) c[i < 2 ? group : group + 8][2 * (lane % 4) + (i & 1)] = mine->c[i];
  }
  for (int k = 0; k < kDepth; ++k) {
    for (int row = 0; row < 16; ++row) {
#pragma GCC unroll 8
      for (int col = 0; col < 8; ++col) c[row][col] += a[row][k] * b[k][col];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    float* mine = static_cast<MmaOperands*>(lanes[lane])->c;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      mine[i] = c[(lane >> 2) + (i < 2 ? 0 : 8)][2 * (lane % 4) + (i & 1)];
  }
}

}  // namespace

void LoadMatrices(uint32_t (&out)[4], const uint16_t* row) {
  LoadOperands operands{out, row};
  emulator::JoinWarp(LoadOp<false>, &operands);
}

void LoadMatricesTransposed(uint32_t (&out)[4], const uint16_t* row) {
  LoadOperands operands{out, row};
  emulator::JoinWarp(LoadOp<true>, &operands);
}

void Mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  MmaOperands operands{c, a, {b0, b1}};
  emulator::JoinWarp(MmaOp<2>, &operands);
}

void MmaFp8(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  CHECK(HasFp8Mma());
  MmaOperands operands{c, a, {b0, b1}};
  emulator::JoinWarp(MmaOp<4>, &operands);
}

}  // namespace baton::gpu
