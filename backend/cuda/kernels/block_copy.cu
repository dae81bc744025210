// Copies one layer's blocks, or parts of them, between a pool and a staging buffer or another pool,
// or zeroes them.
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

BATON_KERNEL(kThreads) PartCopy(BATON_ARGS PartCopyArgs args) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  const int end = args.part_bytes / kBytes;
  if (index >= end) return;
  const KvLayer& kv = args.kv;
  // A row is one key or one value, and a plane is a head's keys or its values.
  const int per_row = kv.head_size * (kv.fp8 ? 1 : 2) / kBytes;
  const int row = index / per_row;
  const int slots = kv.block_size / args.slots.ranks;
  const int64_t plane =
      (int64_t{args.blocks[blockIdx.y]} * kv.kv_heads + args.first_head) * 2 + row / slots;
  Bytes16* stored = static_cast<Bytes16*>(kv.data) + index % per_row +
                    (plane * kv.block_size + args.slots.Position(row % slots)) * per_row;
  Bytes16* packed = reinterpret_cast<Bytes16*>(args.staging) + int64_t{end} * blockIdx.y + index;
  if (args.unpack) {
    *stored = *packed;
  } else {
    *packed = *stored;
  }
}

}  // namespace

void LoadBlockCopyKernel() {
  Load(BlockCopy);
  Load(PartCopy);
}

void LaunchBlockCopy(const BlockCopyArgs& args, StreamRef stream) {
  const dim3 grid(CeilDiv(args.block_bytes, kBytes * kPerThread * kThreads), args.num_blocks);
  Launch(BlockCopy, grid, kThreads, 0, stream, args);
}

void LaunchPartCopy(const PartCopyArgs& args, StreamRef stream) {
  const dim3 grid(CeilDiv(args.part_bytes, kBytes * kThreads), args.num_blocks);
  Launch(PartCopy, grid, kThreads, 0, stream, args);
}

}  // namespace baton::gpu
