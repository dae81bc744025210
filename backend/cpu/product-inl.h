// The one matrix product, for weights and attention alike.
#if defined(BATON_CPU_PRODUCT) == defined(HWY_TARGET_TOGGLE)
#ifdef BATON_CPU_PRODUCT
#undef BATON_CPU_PRODUCT
#else
#define BATON_CPU_PRODUCT
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backend/cpu/vectors-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace baton::cpu::HWY_NAMESPACE {

// A tile's sums stay in registers: 12 of AVX2's 16, or 16 of AVX-512's 32. Widening weights takes
// turns from the multipliers, so AVX-512 without BF16 shares it among 24.
inline constexpr int kTileRows = kLanes < 16 ? 6 : kBf16Operands ? 8 : 12;
// One or two rows need more columns to hide the latency of each addition.
inline constexpr int kFewRows = 2;
inline constexpr int kFewRowsVectors = std::min(4, kStripCols / kLanes);

// sum + left.even * right.even + left.odd * right.odd, where each lane of both holds a Pair.
HWY_INLINE Floats DotPairs(hn::Vec<decltype(kU32)> left, hn::Vec<decltype(kU32)> right,
                           Floats sum) {
  const hn::Repartition<hwy::bfloat16_t, decltype(kF32)> halves;
  Floats odd = hn::Zero(kF32);
  sum = hn::ReorderWidenMulAccumulate(kF32, hn::BitCast(halves, left), hn::BitCast(halves, right),
                                      sum, odd);
  return hn::RearrangeToOddPlusEven(sum, odd);
}

HWY_INLINE hn::Vec<decltype(kU32)> LoadPairs(const Pair* pairs) {
  return hn::Load(kU32, reinterpret_cast<const uint32_t*>(pairs));
}

// Adds the terms of one pair to a tile's sums. That pair of the left rows is at `offset`.
template <int kRows, int kVectors>
HWY_INLINE void AddPair(const hwy::bfloat16_t* const (&left)[kRows], int offset, const Pair* right,
                        Floats (&sums)[kRows][kVectors]) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    uint32_t pair = 0;
    std::memcpy(&pair, left[row] + offset, sizeof(pair));
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = DotPairs(hn::Set(kU32, pair), LoadPairs(right + v * kLanes), sums[row][v]);
    }
  }
}

// The tile fills every register. The asm statements hold GCC to this order of work and to one
// register a sum: left to itself it interleaves the halves, and then copies and spills sums.
template <int kRows, int kVectors>
HWY_INLINE void AddPair(const float* const (&left)[kRows], int offset, const Pair* right,
                        Floats (&sums)[kRows][kVectors]) {
  hn::Vec<decltype(kU32)> pairs[kVectors];
#pragma GCC unroll 2
  for (int odd = 0; odd < 2; ++odd) {
    // AVX2 has no registers to keep the pairs in, so it loads them again.
    constexpr bool kReload = kLanes < 16 && kRows > 1;
    if constexpr (kReload) asm volatile("" : "+r"(right));
    hn::Vec<decltype(kU32)> wide[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      if (!odd || kReload) pairs[v] = LoadPairs(right + v * kLanes);
      if constexpr (!kReload) asm volatile("" : "+v"(pairs[v].raw));
      wide[v] = odd ? hn::And(pairs[v], hn::Set(kU32, 0xffff0000)) : hn::ShiftLeft<16>(pairs[v]);
    }
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        asm volatile("vfmadd231ps %2, %1, %0"
                     : "+v"(sums[row][v].raw)
                     : "v"(All(left[row][offset + odd]).raw), "v"(wide[v].raw));
      }
    }
  }
}

// Adds kPairs pairs, and moves the three pointers on.
template <int kPairs, int kRows, int kVectors>
HWY_INLINE void AddPairs(const Operand* (&left)[kRows], const Pair*& right, const char*& next,
                         size_t step, Floats (&sums)[kRows][kVectors]) {
#pragma GCC unroll 2
  for (int pair = 0; pair < kPairs; ++pair, right += kStripCols, next += step) {
    hwy::Prefetch(next);
    // A tall tile is short of load slots, and is mostly one of several that share the fetching.
    constexpr bool kTall = !kBf16Operands && kRows > 6;
    if constexpr (kVectors * kLanes == kStripCols && !kTall) hwy::Prefetch(next + 64);
    AddPair(left, 2 * pair, right, sums);
  }
#pragma GCC unroll 16
  for (const Operand*& row : left) {
    row += 2 * kPairs;
    // Each row keeps a pointer of its own. A 512-bit broadcast from an indexed address, which GCC
    // would use, costs Ice Lake a sixth of its speed.
    if constexpr (kLanes == 16) asm("" : "+r"(row));
  }
}

// The part of `product` from `first_row` and `first_col`. Prefetches from `next`, `step` bytes a
// pair.
template <int kRows, int kVectors>
void MultiplyTile(const Product& product, int first_row, int first_col, const char* next,
                  size_t step) {
  float* const out =
      product.sums + static_cast<size_t>(first_row) * product.sums_stride + first_col;
  const Operand* left[kRows];
  Floats sums[kRows][kVectors];
  const float* from = out;
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row, from += product.sums_stride) {
    left[row] = static_cast<const Operand*>(product.left) +
                static_cast<size_t>(first_row + row) * product.left_stride;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = product.accumulate ? Get(from + v * kLanes) : hn::Zero(kF32);
    }
  }
  const Pair* right = product.strip + first_col;
  // Two pairs a turn halve the cost of those pointers.
  constexpr int kTurn = kLanes == 16 ? 2 : 1;
  for (const Pair* end = right + product.pairs / kTurn * kTurn * kStripCols; right != end;) {
    AddPairs<kTurn>(left, right, next, step, sums);
  }
  if (product.pairs % kTurn != 0) AddPairs<1>(left, right, next, step, sums);
  float* to = out;
  asm volatile("" : "+r"(to));  // Or GCC keeps each row's address in a register until here.
  const size_t stride = product.sums_stride;
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row, to += stride) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) Put(sums[row][v], to + v * kLanes);
  }
}

template <int kVectors, int... kRowsLessOne>
void MultiplyTiles(const Product& product, std::integer_sequence<int, kRowsLessOne...>) {
  static constexpr std::array kTiles = {&MultiplyTile<kRowsLessOne + 1, kVectors>...};
  constexpr int kMaxRows = kTiles.size();
  constexpr int kCols = kVectors * kLanes;
  // Each tile fetches its share of what comes next, so that memory is busy all the time.
  const int tiles = DivideUp(product.rows, kMaxRows) * (kStripCols / kCols);
  const size_t step = DivideUp(kStripCols * sizeof(Pair), tiles);
  const char* next = static_cast<const char*>(product.next);
  for (int row = 0; row < product.rows;) {
    const int left = product.rows - row;
    // The last two tiles share their rows evenly, because a thin tile is slow.
    const int rows = left <= kMaxRows ? left : std::min(kMaxRows, DivideUp(left, 2));
    for (int col = 0; col < kStripCols; col += kCols) {
      kTiles[rows - 1](product, row, col, next, step);
      next += step * product.pairs;
    }
    row += rows;
  }
}

inline void Multiply(const Product& product) {
  if (product.rows <= kFewRows) {
    MultiplyTiles<kFewRowsVectors>(product, std::make_integer_sequence<int, kFewRows>());
  } else {
    MultiplyTiles<2>(product, std::make_integer_sequence<int, kTileRows>());
  }
}

inline void FillStrip(const Pair* from, int stride, int pairs, int cols, Pair* to) {
  const hn::CappedTag<uint32_t, 8> words;
  for (int pair = 0; pair < pairs; pair += 4, from += 4 * stride, to += 4 * kStripCols) {
    for (int col = 0; col < cols; col += hn::MaxLanes(words)) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        hn::Store(hn::Load(words, reinterpret_cast<const uint32_t*>(from + i * stride + col)),
                  words, reinterpret_cast<uint32_t*>(to + i * kStripCols + col));
      }
    }
  }
}

HWY_INLINE Floats Silu(Floats x) {
  const Floats small = Exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfNegativeThenElse(x, hn::Mul(x, small), x), hn::Add(All(1), small));
}

template <typename T>
void FinishAs(Epilogue epilogue, const float* sums, Tensor out, size_t out_stride) {
  T* to = static_cast<T*>(out.data);
  for (int row = 0; row < out.rows; ++row, sums += kStripCols, to += out_stride) {
    for (int col = 0; col < out.cols; col += kLanes) {
      Floats value = Get(sums + col);
      if (epilogue == Epilogue::kGate)
        value = hn::Mul(Silu(value), Get(sums + kStripCols / 2 + col));
      if constexpr (std::is_same_v<T, float>) {
        if (epilogue == Epilogue::kAdd) value = hn::Add(value, Get(to + col, out.cols - col, 0));
      }
      Put(value, to + col, out.cols - col);
    }
  }
}

inline void Finish(Epilogue epilogue, const float* sums, Tensor out, int out_stride) {
  if (out.dtype == DType::kF32) return FinishAs<float>(epilogue, sums, out, out_stride);
  FinishAs<Operand>(epilogue, sums, out, out_stride);
}

inline double Spin(int rounds) {
  constexpr int kChains = kLanes == 16 ? 16 : 12;
  Floats sums[kChains];
  // Values that the compiler cannot know, and that stay normal.
  const Floats factor = All(1.0F / rounds);
  const auto pairs = hn::And(hn::BitCast(kU32, factor), hn::Set(kU32, 0xffff0000));
#pragma GCC unroll 16
  for (int i = 0; i < kChains; ++i) sums[i] = All(i);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 16
    for (Floats& sum : sums) {
      sum = kBf16Operands ? DotPairs(pairs, pairs, sum) : hn::MulAdd(factor, factor, sum);
    }
  }
#pragma GCC unroll 16
  for (int i = 1; i < kChains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  hwy::PreventElision(hn::ReduceSum(kF32, sums[0]));
  return (kBf16Operands ? 4.0 : 2.0) * kLanes * kChains * rounds;
}

inline void Read(const std::byte* data, size_t bytes) {
  const auto* words = reinterpret_cast<const uint32_t*>(data);
  auto seen = hn::Zero(kU32);
  for (size_t i = 0; i < bytes / sizeof(uint32_t); i += 16) {
    hwy::Prefetch(words + i + 1024);
#pragma GCC unroll 4
    for (int lane = 0; lane < 16; lane += kLanes)
      seen = hn::Or(seen, hn::Load(kU32, words + i + lane));
  }
  hwy::PreventElision(hn::ReduceSum(kU32, seen));
}

}  // namespace baton::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
