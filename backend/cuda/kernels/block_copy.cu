// Copies one layer's blocks between a pool and a staging buffer or another pool, or zeroes them.
#include "backend/cuda/kernels/common.h"

namespace baton::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kPerThread = 4;  // Loads that overlap.

struct alignas(16) Bytes16 {
  uint32_t words[4];
};
constexpr int kBytes = sizeof(Bytes16);

BATON_KERNEL(kThreads) BlockCopy(BATON_ARGS BlockCopyArgs args) {
  const int first = blockIdx.x * kPerThread * kThreads + threadIdx.x;
  const int end = args.block_bytes / kBytes;
  Bytes16 loaded[kPerThread] = {};
  if (args.from != nullptr) {
    const Bytes16* from =
        reinterpret_cast<const Bytes16*>(args.from) + int64_t{args.from_blocks[blockIdx.y]} * end;
    BATON_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      if (first + i * kThreads < end) loaded[i] = from[first + i * kThreads];
    }
  }
  Bytes16* to = reinterpret_cast<Bytes16*>(args.to) + int64_t{args.to_blocks[blockIdx.y]} * end;
  BATON_UNROLL
  for (int i = 0; i < kPerThread; ++i) {
    if (first + i * kThreads < end) to[first + i * kThreads] = loaded[i];
  }
}

}  // namespace

void LoadBlockCopyKernel() { Load(BlockCopy); }

void LaunchBlockCopy(const BlockCopyArgs& args, StreamRef stream) {
  const dim3 grid(CeilDiv(args.block_bytes, kBytes * kPerThread * kThreads), args.num_blocks);
  Launch(BlockCopy, grid, kThreads, 0, stream, args);
}

}  // namespace baton::gpu
