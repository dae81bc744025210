// kernels/primitives.h for the host. That header says what each of these does.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>

#include "backend/cuda/emulator/controls.h"
#include "backend/cuda/emulator/thread_block.h"
#include "backend/cuda/kernels/kernels.h"
#include "base/bf16.h"

#define BATON_KERNEL(max_threads) void
#define BATON_DEVICE inline
#define BATON_ARGS const
#define BATON_UNROLL
#define BATON_UNROLL_BY_4

namespace baton::gpu {
namespace emulator {

// A launch fails unless its kernel was loaded with at least as much shared memory.
void MarkLoaded(const void* kernel, int shared_bytes);
void CheckLoaded(const void* kernel, int shared_bytes);

// Work runs only when its stream is waited for, so that a missing wait shows.
void Enqueue(StreamRef stream, std::function<void()> work);

}  // namespace emulator

template <typename Args>
void Load(void (*kernel)(Args), int shared_bytes = 0) {
  emulator::MarkLoaded(reinterpret_cast<const void*>(kernel), shared_bytes);
}

template <typename Args>
void Launch(void (*kernel)(Args), dim3 grid, int threads, int shared_bytes, StreamRef stream,
            const Args& args) {
  emulator::CheckLoaded(reinterpret_cast<const void*>(kernel), shared_bytes);
  emulator::Enqueue(stream,
                    [=] { emulator::RunGrid(grid, threads, shared_bytes, [&] { kernel(args); }); });
}

template <typename T>
T& Shared() {
  return *reinterpret_cast<T*>(emulator::SharedMemory(sizeof(T)));
}

inline void SyncThreads() { emulator::BlockBarrier(); }

template <typename T>
T ShuffleXor(T value, int mask) {
  struct Operands {
    T in;
    int mask;
    T out;
  } operands{value, mask, T{}};
  emulator::JoinWarp(
      [](void* const(&lanes)[emulator::kLanes]) {
        for (int lane = 0; lane < emulator::kLanes; ++lane) {
          auto* mine = static_cast<Operands*>(lanes[lane]);
          mine->out = static_cast<Operands*>(lanes[lane ^ mine->mask])->in;
        }
      },
      &operands);
  return operands.out;
}

inline uint32_t AtomicAdd(uint32_t* word, uint32_t value) {
  return std::exchange(*word, *word + value);
}
inline int LeadingZeros(uint32_t bits) { return std::countl_zero(bits); }
inline uint32_t BitsOf(float value) { return std::bit_cast<uint32_t>(value); }
inline float FloatOf(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t PackBf16(float low, float high) {
  return ToBf16(low).bits | uint32_t{ToBf16(high).bits} << 16;
}
inline uint32_t MultiplyBf16s(uint32_t a, uint32_t b) {
  return PackBf16(FloatOf(a << 16) * FloatOf(b << 16),
                  FloatOf(a & 0xffff0000) * FloatOf(b & 0xffff0000));
}
inline float Exp2(float x) { return x < -126 ? 0 : std::exp2(x); }

inline void CopyAsync(void* to, const void* from, bool read) {
  emulator::StartCopy(to, read ? from : nullptr);
}
inline void CommitCopies() { emulator::CommitCopyGroup(); }
template <int kPending>
void WaitCopies() {
  emulator::LandCopyGroups(kPending);
}

void LoadMatrices(uint32_t (&out)[4], const uint16_t* row);
void LoadMatricesTransposed(uint32_t (&out)[4], const uint16_t* row);
// Adds its 16 products to the sum one by one, each rounded to F32. A tensor core rounds otherwise.
void Mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);
inline bool HasFp8Mma() { return emulator::has_fp8_mma; }
void MmaFp8(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);

}  // namespace baton::gpu
