// All that the kernels ask of a GPU. Tests run the kernels on the host by swapping this one header
// for emulator/primitives.h.
//
// In the fragment layouts below, lane = 4 g + t, and a word holds two BF16 of neighbouring columns.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "backend/cuda/kernels/kernels.h"

#define BATON_KERNEL(max_threads) __global__ __launch_bounds__(max_threads, 1) void
#define BATON_DEVICE __device__ __forceinline__
// Lets a kernel index its arguments without copying them to local memory.
#define BATON_ARGS const __grid_constant__
#define BATON_UNROLL _Pragma("unroll")
// For loops that would run out of registers if they were unrolled further.
#define BATON_UNROLL_BY_4 _Pragma("unroll 4")

namespace baton::gpu {

template <typename Args>
void Load(void (*kernel)(Args), int shared_bytes = 0) {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, kernel);
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
}

template <typename Args>
void Launch(void (*kernel)(Args), dim3 grid, int threads, int shared_bytes, StreamRef stream,
            const Args& args) {
  kernel<<<grid, threads, shared_bytes, stream>>>(args);
}

template <typename T>
BATON_DEVICE T& Shared() {
  extern __shared__ __align__(16) unsigned char shared_memory[];
  return *reinterpret_cast<T*>(shared_memory);
}

BATON_DEVICE void SyncThreads() { __syncthreads(); }

// The `value` of lane ^ mask. Every lane of the warp must call it.
template <typename T>
BATON_DEVICE T ShuffleXor(T value, int mask) {
  return __shfl_xor_sync(0xffffffffU, value, mask);
}

BATON_DEVICE uint32_t AtomicAdd(uint32_t* word, uint32_t value) { return atomicAdd(word, value); }
BATON_DEVICE int LeadingZeros(uint32_t bits) { return __clz(static_cast<int>(bits)); }
BATON_DEVICE uint32_t BitsOf(float value) { return __float_as_uint(value); }
BATON_DEVICE float FloatOf(uint32_t bits) { return __uint_as_float(bits); }

// Rounds both to nearest, ties to even.
BATON_DEVICE uint32_t PackBf16(float low, float high) {
  uint32_t word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// Multiplies two BF16 by two others. Subnormals are kept.
BATON_DEVICE uint32_t MultiplyBf16s(uint32_t a, uint32_t b) {
  uint32_t word;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(word) : "r"(a), "r"(b), "r"(0x80008000U));
  return word;
}

// Approximate, but exactly 1 at 0 and 0 at minus infinity.
BATON_DEVICE float Exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

BATON_DEVICE uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts to copy 16 bytes to shared memory, or to zero them without reading `from`.
BATON_DEVICE void CopyAsync(void* to, const void* from, bool read) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)),
               "l"(__cvta_generic_to_global(from)), "r"(read ? 16 : 0)
               : "memory");
}

// Makes one group of the copies that this thread has started since the last call.
BATON_DEVICE void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups but the newest kPending.
template <int kPending>
BATON_DEVICE void WaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Loads four 8x8 matrices from shared memory. Lane 8 i + r names row r of matrix i, and out[i]
// gets that matrix's row g, columns 2 t and 2 t + 1.
BATON_DEVICE void LoadMatrices(uint32_t (&out)[4], const uint16_t* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(SharedAddress(row))
               : "memory");
}

// The same, but out[i] gets column g, rows 2 t and 2 t + 1.
BATON_DEVICE void LoadMatricesTransposed(uint32_t (&out)[4], const uint16_t* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(SharedAddress(row))
               : "memory");
}

// c[16, 8] += a[16, 16] x b[8, 16]^T, by one warp. As (row, first column):
//   a: (g, 2 t), (g + 8, 2 t), (g, 2 t + 8), (g + 8, 2 t + 8)
//   b: (g, 2 t), (g, 2 t + 8)
//   c: (g, 2 t), (g, 2 t + 1), (g + 8, 2 t), (g + 8, 2 t + 1)
BATON_DEVICE void Mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

BATON_DEVICE bool HasFp8Mma() {
#if __CUDA_ARCH__ >= 890
  return true;
#else
  return false;
#endif
}

// c[16, 8] += a[16, 32] x b[8, 32]^T in FP8, if HasFp8Mma(). The words lie as for Mma(), and each
// holds four neighbouring columns.
BATON_DEVICE void MmaFp8(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 890
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  __trap();
#endif
}

}  // namespace baton::gpu
