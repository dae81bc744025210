// The kernels that treat each row alone: embedding, norm, copies, sums, gate, quantization and
// rotation.
#include "backend/cuda/kernels/common.h"

namespace baton::gpu {
namespace {

struct alignas(16) Floats4 {
  float at[4];
};

struct alignas(8) Bf16s4 {
  uint32_t low;
  uint32_t high;
};

BATON_DEVICE Floats4 Load4(const float* from) { return *reinterpret_cast<const Floats4*>(from); }

BATON_DEVICE Floats4 Load4(const uint16_t* from) {
  const Bf16s4 words = *reinterpret_cast<const Bf16s4*>(from);
  return {{FloatOf(words.low << 16), FloatOf(words.low & 0xffff0000U), FloatOf(words.high << 16),
           FloatOf(words.high & 0xffff0000U)}};
}

BATON_DEVICE void Store4(float* to, const Floats4& x) { *reinterpret_cast<Floats4*>(to) = x; }

BATON_DEVICE void Store4(uint16_t* to, const Floats4& x) {
  *reinterpret_cast<Bf16s4*>(to) = {PackBf16(x.at[0], x.at[1]), PackBf16(x.at[2], x.at[3])};
}

BATON_DEVICE float InverseRms(float sum_of_squares, int count, float eps) {
  return 1 / sqrtf(sum_of_squares / static_cast<float>(count) + eps);
}

// One thread for every four columns, up to `limit`. The row count has no say, so the order of a
// row's reduction does not depend on it.
int ThreadsFor(int cols, int limit) {
  const int threads = CeilDiv(cols, 4 * kWarpSize) * kWarpSize;
  return threads < limit ? threads : limit;
}

BATON_KERNEL(kMaxThreads) Embed(BATON_ARGS EmbedArgs args) {
  const RowInfo row = args.rows[blockIdx.x];
  const TokenId token = row.token < 0 ? args.samples[~row.token].token : row.token;
  const int index = token - args.first_token;
  const bool is_here = index >= 0 && index < args.num_tokens;
  const uint16_t* from = args.table + int64_t{is_here ? index : 0} * args.cols;
  float* to = args.out + int64_t{blockIdx.x} * args.cols;
  for (int col = 4 * threadIdx.x; col < args.cols; col += 4 * blockDim.x) {
    Store4(to + col, is_here ? Load4(from + col) : Floats4{});
  }
}

BATON_KERNEL(kMaxThreads) RmsNorm(BATON_ARGS RmsNormArgs args) {
  const int row = args.samples ? args.samples[blockIdx.x].row : static_cast<int>(blockIdx.x);
  const float* in = args.in + int64_t{row} * args.cols;
  uint16_t* out = args.out + int64_t{blockIdx.x} * args.cols;
  float squares = 0;
  for (int col = 4 * threadIdx.x; col < args.cols; col += 4 * blockDim.x) {
    const Floats4 x = Load4(in + col);
    BATON_UNROLL
    for (const float element : x.at) squares = fmaf(element, element, squares);
  }
  squares = BlockReduce(squares, Sum{}, Shared<ReduceScratch>());
  const float scale = InverseRms(squares, args.cols, args.eps);
  for (int col = 4 * threadIdx.x; col < args.cols; col += 4 * blockDim.x) {
    Floats4 x = Load4(in + col);
    const Floats4 weight = Load4(args.weight + col);
    BATON_UNROLL
    for (int i = 0; i < 4; ++i) x.at[i] = x.at[i] * scale * weight.at[i];
    Store4(out + col, x);
  }
}

BATON_KERNEL(kMaxThreads) CopyRows(BATON_ARGS CopyRowsArgs args) {
  const int row = args.samples ? args.samples[blockIdx.x].row : static_cast<int>(blockIdx.x);
  for (int col = 4 * threadIdx.x; col < args.from.cols; col += 4 * blockDim.x) {
    const int64_t from = int64_t{row} * args.from.cols + col;
    const int64_t to = int64_t{blockIdx.x} * args.to.cols + args.first_col + col;
    const Floats4 x = args.from.dtype == DType::kF32
                          ? Load4(static_cast<const float*>(args.from.data) + from)
                          : Load4(static_cast<const uint16_t*>(args.from.data) + from);
    if (args.to.dtype == DType::kF32) {
      Store4(static_cast<float*>(args.to.data) + to, x);
    } else {
      Store4(static_cast<uint16_t*>(args.to.data) + to, x);
    }
  }
}

constexpr int kPickThreads = 256;

BATON_KERNEL(kPickThreads) PickColumns(BATON_ARGS PickColumnsArgs args) {
  const int col = blockIdx.y * blockDim.x + threadIdx.x;
  if (col >= args.to.cols) return;
  const int source = static_cast<int>(args.columns[col]);
  const float* from =
      static_cast<const float*>(args.from.data) + int64_t{blockIdx.x} * args.from.cols;
  float* to = static_cast<float*>(args.to.data) + int64_t{blockIdx.x} * args.to.cols;
  to[col] = source < 0 ? kMinusInfinity : from[source];
}

constexpr int kPartThreads = 256;

BATON_DEVICE Floats4 Add4(Floats4 sum, const Floats4& x) {
  BATON_UNROLL
  for (int i = 0; i < 4; ++i) sum.at[i] += x.at[i];
  return sum;
}

BATON_KERNEL(kPartThreads) SumParts(BATON_ARGS SumPartsArgs args) {
  const int64_t at = 4 * (int64_t{blockIdx.x} * kPartThreads + threadIdx.x);
  if (at >= args.count) return;
  Floats4 sum = Load4(args.parts + at);
  BATON_UNROLL_BY_4
  for (int part = 1; part < args.num_parts; ++part) {
    sum = Add4(sum, Load4(args.parts + part * args.count + at));
  }
  Store4(args.to + at, args.add ? Add4(Load4(args.to + at), sum) : sum);
}

BATON_KERNEL(kPartThreads) JoinColumns(BATON_ARGS JoinColumnsArgs args) {
  const int col = blockIdx.y * kPartThreads + threadIdx.x;
  if (col >= args.to.cols) return;
  const int width = args.parts.cols;
  const int64_t from_row = int64_t{col / width} * args.to.rows + blockIdx.x;
  static_cast<float*>(args.to.data)[int64_t{blockIdx.x} * args.to.cols + col] =
      static_cast<const float*>(args.parts.data)[from_row * width + col % width];
}

constexpr int kGateThreads = 256;

BATON_KERNEL(kGateThreads) Gate(BATON_ARGS GateArgs args) {
  const int col = 4 * (blockIdx.y * blockDim.x + threadIdx.x);
  if (col >= args.cols) return;
  const int64_t row_start = int64_t{blockIdx.x} * args.cols;
  Floats4 x = Load4(args.gate_up + 2 * row_start + col);
  const Floats4 up = Load4(args.gate_up + 2 * row_start + args.cols + col);
  BATON_UNROLL
  for (int i = 0; i < 4; ++i) x.at[i] = x.at[i] / (1 + Exp2(-kLog2E * x.at[i])) * up.at[i];
  Store4(args.out + row_start + col, x);
}

BATON_KERNEL(kMaxThreads) Quantize(BATON_ARGS QuantizeArgs args) {
  const int64_t row_start = int64_t{blockIdx.x} * args.cols;
  float largest = 0;
  for (int col = 4 * threadIdx.x; col < args.cols; col += 4 * blockDim.x) {
    const Floats4 x = Load4(args.in + row_start + col);
    BATON_UNROLL
    for (const float element : x.at) largest = fmaxf(largest, fabsf(element));
  }
  const float scale = Fp8Scale(BlockReduce(largest, Max{}, Shared<ReduceScratch>()));
  if (threadIdx.x == 0) args.scales[blockIdx.x] = scale;
  for (int col = 4 * threadIdx.x; col < args.cols; col += 4 * blockDim.x) {
    const Floats4 x = Load4(args.in + row_start + col);
    uint32_t word = 0;
    BATON_UNROLL
    for (int i = 0; i < 4; ++i) word |= uint32_t{ToFp8(x.at[i] / scale).bits} << (8 * i);
    static_cast<uint32_t*>(args.out)[(row_start + col) / 4] = word;
  }
}

// Below, a warp holds one head, and x[i] is its element Lane() + 32 i.

template <int kCount>
BATON_DEVICE void NormalizeHead(float (&x)[kCount], const float* weight, float eps) {
  float squares = 0;
  BATON_UNROLL
  for (const float element : x) squares = fmaf(element, element, squares);
  const float scale = InverseRms(WarpReduce(squares, Sum{}), kCount * kWarpSize, eps);
  BATON_UNROLL
  for (int i = 0; i < kCount; ++i) x[i] = x[i] * scale * weight[Lane() + kWarpSize * i];
}

template <int kCount>
BATON_DEVICE void RotateHead(float (&x)[kCount], const float* angles) {
  constexpr int kHalf = kCount / 2;
  BATON_UNROLL
  for (int i = 0; i < kHalf; ++i) {
    const float cosine = angles[Lane() + kWarpSize * i];
    const float sine = angles[Lane() + kWarpSize * (i + kHalf)];
    const float first = x[i];
    x[i] = fmaf(first, cosine, -(x[i + kHalf] * sine));
    x[i + kHalf] = fmaf(x[i + kHalf], cosine, first * sine);
  }
}

template <int kCount>
BATON_DEVICE void StoreHead(const float (&x)[kCount], uint16_t* to) {
  BATON_UNROLL
  for (int i = 0; i < kCount; ++i) to[Lane() + kWarpSize * i] = RoundToBf16(x[i]);
}

template <int kCount>
BATON_DEVICE void StoreHead(const float (&x)[kCount], float scale, Fp8* to) {
  BATON_UNROLL
  for (int i = 0; i < kCount; ++i) to[Lane() + kWarpSize * i] = ToFp8(x[i] / scale);
}

constexpr int kRotateWarps = 8;

template <int kHeadSize>
BATON_KERNEL(kRotateWarps* kWarpSize)
Rotate(BATON_ARGS RotateArgs args) {
  constexpr int kCount = kHeadSize / kWarpSize;
  const int first_value_head = args.heads + args.kv.kv_heads;
  const int all_heads = first_value_head + args.kv.kv_heads;
  const int head = blockIdx.y * kRotateWarps + Warp();
  if (head >= all_heads) return;
  const RowInfo row = args.rows[blockIdx.x];
  uint16_t* data = args.qkv + (int64_t{blockIdx.x} * all_heads + head) * kHeadSize;
  float x[kCount];
  BATON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    x[i] = FromBf16(data[Lane() + kWarpSize * i]);
    if (args.bias) x[i] += args.bias[head * kHeadSize + Lane() + kWarpSize * i];
  }
  if (row.length == 0 || (head >= args.heads && row.block == kNoBlock)) return;
  const int position = row.length - 1;

  const bool is_value = head >= first_value_head;
  if (!is_value) {
    const float* norm = head < args.heads ? args.q_norm : args.k_norm;
    if (norm) NormalizeHead(x, norm, args.norm_eps);
    RotateHead(x, args.angles + int64_t{position} * kHeadSize);
  }
  if (head < args.heads) return StoreHead(x, data);
  const int kv_head = head - (is_value ? first_value_head : args.heads);
  const int key = row.num_keys - 1;
  const int offset = is_value ? ValueOffset(args.kv) : 0;
  if (args.kv.fp8) {
    StoreHead(x, is_value ? args.kv.value_scale : args.kv.key_scale,
              KeyAt<Fp8>(args.kv, row.block, kv_head, key) + offset);
  } else {
    StoreHead(x, KeyAt<uint16_t>(args.kv, row.block, kv_head, key) + offset);
  }
}

}  // namespace

void LoadRowKernels() {
  Load(Embed);
  Load(RmsNorm, sizeof(ReduceScratch));
  Load(CopyRows);
  Load(PickColumns);
  Load(SumParts);
  Load(JoinColumns);
  Load(Gate);
  Load(Quantize, sizeof(ReduceScratch));
  Load(Rotate<64>);
  Load(Rotate<128>);
}

void LaunchEmbed(const EmbedArgs& args, StreamRef stream) {
  Launch(Embed, dim3(args.num_rows), ThreadsFor(args.cols, kMaxThreads), 0, stream, args);
}

void LaunchRmsNorm(const RmsNormArgs& args, StreamRef stream) {
  const int threads = ThreadsFor(args.cols, kMaxThreads);
  Launch(RmsNorm, dim3(args.num_rows), threads, sizeof(ReduceScratch), stream, args);
}

void LaunchCopyRows(const CopyRowsArgs& args, StreamRef stream) {
  Launch(CopyRows, dim3(args.to.rows), ThreadsFor(args.from.cols, kMaxThreads), 0, stream, args);
}

void LaunchPickColumns(const PickColumnsArgs& args, StreamRef stream) {
  const dim3 grid(args.to.rows, CeilDiv(args.to.cols, kPickThreads));
  Launch(PickColumns, grid, kPickThreads, 0, stream, args);
}

void LaunchSumParts(const SumPartsArgs& args, StreamRef stream) {
  const int blocks = CeilDiv(static_cast<int>(args.count / 4), kPartThreads);
  Launch(SumParts, dim3(blocks), kPartThreads, 0, stream, args);
}

void LaunchJoinColumns(const JoinColumnsArgs& args, StreamRef stream) {
  const dim3 grid(args.to.rows, CeilDiv(args.to.cols, kPartThreads));
  Launch(JoinColumns, grid, kPartThreads, 0, stream, args);
}

void LaunchGate(const GateArgs& args, StreamRef stream) {
  const int threads = ThreadsFor(args.cols, kGateThreads);
  Launch(Gate, dim3(args.num_rows, CeilDiv(args.cols, 4 * threads)), threads, 0, stream, args);
}

void LaunchQuantize(const QuantizeArgs& args, StreamRef stream) {
  const int threads = ThreadsFor(args.cols, kMaxThreads);
  Launch(Quantize, dim3(args.num_rows), threads, sizeof(ReduceScratch), stream, args);
}

void LaunchRotate(const RotateArgs& args, StreamRef stream) {
  const dim3 grid(args.num_rows, CeilDiv(args.heads + 2 * args.kv.kv_heads, kRotateWarps));
  const auto kernel = args.kv.head_size == 64 ? &Rotate<64> : &Rotate<128>;
  Launch(kernel, grid, kRotateWarps * kWarpSize, 0, stream, args);
}

}  // namespace baton::gpu
