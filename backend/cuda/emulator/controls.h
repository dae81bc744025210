// What a test can see and set in the emulated runtime and library.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu::emulator {

inline constexpr int kMultiprocessors = 4;

// Whether the emulated GPU multiplies FP8 itself, as sm_90 does and sm_80 does not.
inline bool has_fp8_mma = true;

// With a fault, exchanges between ranks end without having moved a byte.
enum class NcclFault : uint8_t { kNone, kSilent, kReported };
inline NcclFault nccl_fault = NcclFault::kNone;

struct Counts {
  int64_t allocations = 0;
  int64_t replays = 0;
};
Counts CountCalls();

// Moves on the clock that events read, once `stream` gets here.
void SpendTime(float milliseconds, StreamRef stream);

struct FakeAlgorithm {
  float milliseconds = 0;
  // From this many rows it adds along the inputs backwards, which gives other bits.
  int wrong_from_rows = INT32_MAX;
  int max_rows = INT32_MAX;  // Refuses more.
  int launches = 0;
};

// What the stand-in for cuBLASLt offers for every product. It starts empty, which leaves all
// products to the in-order kernel.
std::vector<FakeAlgorithm>& FakeAlgorithms();

}  // namespace baton::gpu::emulator
