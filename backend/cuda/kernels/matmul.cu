// The in-order matrix product, and the two kernels that compare a cuBLASLt algorithm with it.
//
// It moves FP8 two at a time, as if they were the BF16 of a matrix half as wide.
#include "backend/cuda/kernels/common.h"
#include "backend/sampling_math.h"

namespace baton::gpu {
namespace {

// A thread block makes kTile rows of kTile outputs. Each warp takes 16 of those outputs, so that
// all four have work when there are few rows.
constexpr int kTile = 64;
constexpr int kDepth = 32;  // Columns in one stage.
constexpr int kStages = 4;
constexpr int kThreads = 128;

// Eight more columns put the rows of an 8x8 matrix in different banks.
using Slab = uint16_t[kTile][kDepth + 8];

struct Stages {
  Slab operand[kStages];
  Slab weights[kStages];
};

BATON_DEVICE void LoadSlab(Slab& slab, const void* matrix, int first_row, int rows, int cols,
                           int first_col) {
  constexpr int kThreadsPerRow = kDepth / 8;
  const int col = 8 * (threadIdx.x % kThreadsPerRow);
  BATON_UNROLL
  for (int pass = 0; pass < kTile * kThreadsPerRow / kThreads; ++pass) {
    const int row = (pass * kThreads + threadIdx.x) / kThreadsPerRow;
    const bool exists = first_row + row < rows && first_col + col < cols;
    const int64_t offset = exists ? int64_t{first_row + row} * cols + first_col + col : 0;
    CopyAsync(&slab[row][col], static_cast<const uint16_t*>(matrix) + offset, exists);
  }
}

// Makes a group even past the last stage, so that the number of pending groups stays the same.
BATON_DEVICE void LoadStage(const MatMulArgs& args, int cols, int stage) {
  if (stage * kDepth < cols) {
    Stages& stages = Shared<Stages>();
    LoadSlab(stages.operand[stage % kStages], args.operand, blockIdx.x * kTile, args.rows, cols,
             stage * kDepth);
    LoadSlab(stages.weights[stage % kStages], args.weights, blockIdx.y * kTile, args.outputs, cols,
             stage * kDepth);
  }
  CommitCopies();
}

// MmaFp8() for a GPU without it. Widening shuffles each 16 columns, alike on both sides.
BATON_DEVICE void MmaWidened(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  BATON_UNROLL
  for (int half = 0; half < 2; ++half) {
    const uint32_t upper = a[2 * half];
    const uint32_t lower = a[2 * half + 1];
    const uint32_t b = half == 0 ? b0 : b1;
    const uint32_t wide[4] = {WidenFp8s(upper), WidenFp8s(lower), WidenFp8s(upper >> 16),
                              WidenFp8s(lower >> 16)};
    Mma(c, wide, WidenFp8s(b), WidenFp8s(b >> 16));
  }
}

template <bool kFp8>
BATON_DEVICE void AddProducts(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  if constexpr (!kFp8) {
    Mma(c, a, b0, b1);
  } else if (HasFp8Mma()) {
    MmaFp8(c, a, b0, b1);
  } else {
    MmaWidened(c, a, b0, b1);
  }
}

template <bool kFp8>
BATON_DEVICE void StoreSum(const MatMulArgs& args, int row, int output, float sum) {
  if (row >= args.rows || output >= args.outputs) return;
  if constexpr (kFp8) sum *= args.row_scales[row] * args.weight_scales[output];
  const int64_t index = int64_t{row} * args.outputs + output;
  if (args.epilogue == Epilogue::kStoreBf16) {
    static_cast<uint16_t*>(args.out)[index] = RoundToBf16(sum);
  } else {
    float& out = static_cast<float*>(args.out)[index];
    out = args.epilogue == Epilogue::kAddF32 ? out + sum : sum;
  }
}

template <bool kFp8>
BATON_KERNEL(kThreads)
InOrderMatMul(BATON_ARGS MatMulArgs args) {
  const int cols = kFp8 ? args.inputs / 2 : args.inputs;
  const Stages& stages = Shared<Stages>();
  const int first_row = blockIdx.x * kTile;
  const int lane = Lane();
  float sums[kTile / 8][4] = {};  // Each is 16 outputs by 8 rows.
  for (int stage = 0; stage < kStages - 1; ++stage) LoadStage(args, cols, stage);
  for (int stage = 0; stage * kDepth < cols; ++stage) {
    WaitCopies<kStages - 2>();
    SyncThreads();  // This stage has arrived, and every warp has left the one before.
    LoadStage(args, cols, stage + kStages - 1);
    const uint16_t* weight_row = stages.weights[stage % kStages][16 * Warp() + lane % 16];
    uint32_t weights[2][4];
    LoadMatrices(weights[0], weight_row + 8 * (lane / 16));
    LoadMatrices(weights[1], weight_row + 8 * (lane / 16) + 16);
    BATON_UNROLL
    for (int i = 0; i < kTile / 8; ++i) {
      if (first_row + 8 * i >= args.rows) continue;
      uint32_t operand[4];
      LoadMatrices(operand, &stages.operand[stage % kStages][8 * i + lane % 8][8 * (lane / 8)]);
      AddProducts<kFp8>(sums[i], weights[0], operand[0], operand[1]);
      AddProducts<kFp8>(sums[i], weights[1], operand[2], operand[3]);
    }
  }
  const int output = blockIdx.y * kTile + 16 * Warp() + lane / 4;
  BATON_UNROLL
  for (int i = 0; i < kTile / 8; ++i) {
    BATON_UNROLL
    for (int j = 0; j < 4; ++j) {
      StoreSum<kFp8>(args, first_row + 8 * i + 2 * (lane % 4) + j % 2, output + 8 * (j / 2),
                     sums[i][j]);
    }
  }
}

// Each BF16 has a random sign, a random fraction and one of eight exponents.
BATON_DEVICE uint32_t AsBf16s(uint32_t bits) { return (bits & 0x83ff83ffU) | 0x3c003c00U; }

// Each NaN loses its last bit.
BATON_DEVICE uint32_t AsFp8s(uint32_t bits) {
  return bits ^ ((((bits & 0x7f7f7f7fU) + 0x01010101U) & 0x80808080U) >> 7);
}

BATON_KERNEL(kThreads) FillRandom(BATON_ARGS FillArgs args) {
  uint32_t* row = args.words + int64_t{blockIdx.x} * args.cols;
  const uint64_t seed = SplitMix(args.cancel, blockIdx.x);
  const uint32_t sign_bits = args.fp8 ? 0x80808080U : 0x80008000U;
  const uint32_t signs = args.cancel && blockIdx.x % 2 == 0 ? sign_bits : 0;
  for (int col = threadIdx.x; col < args.cols / 2; col += kThreads) {
    const auto bits = static_cast<uint32_t>(SplitMix(seed, col));
    const uint32_t word = args.fp8 ? AsFp8s(bits) : AsBf16s(bits);
    row[col] = word;
    row[col + args.cols / 2] = word ^ signs;
  }
}

BATON_KERNEL(kThreads) HashRows(BATON_ARGS HashArgs args) {
  const uint32_t* row = args.words + int64_t{blockIdx.x} * args.cols;
  uint64_t hash = 0;
  for (int col = threadIdx.x; col < args.cols; col += kThreads) hash += SplitMix(row[col], col);
  hash = BlockReduce(hash, Sum{}, Shared<ReduceScratch>());
  if (threadIdx.x == 0) args.hashes[blockIdx.x] = hash;
}

}  // namespace

void LoadMatMulKernels() {
  Load(InOrderMatMul<false>, sizeof(Stages));
  Load(InOrderMatMul<true>, sizeof(Stages));
  Load(FillRandom);
  Load(HashRows, sizeof(ReduceScratch));
}

void LaunchInOrderMatMul(const MatMulArgs& args, StreamRef stream) {
  const dim3 grid(CeilDiv(args.rows, kTile), CeilDiv(args.outputs, kTile));
  const auto kernel = args.fp8 ? &InOrderMatMul<true> : &InOrderMatMul<false>;
  Launch(kernel, grid, kThreads, sizeof(Stages), stream, args);
}

void LaunchFillRandom(const FillArgs& args, StreamRef stream) {
  Launch(FillRandom, dim3(args.num_rows), kThreads, 0, stream, args);
}

void LaunchHashRows(const HashArgs& args, StreamRef stream) {
  Launch(HashRows, dim3(args.num_rows), kThreads, sizeof(ReduceScratch), stream, args);
}

}  // namespace baton::gpu
