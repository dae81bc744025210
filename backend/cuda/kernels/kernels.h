// The launch function of every kernel. Valid C++17, and free of CUDA headers.
//
// All pointers are device pointers, and uint16_t is BF16. A launch only enqueues: TakeError() of
// runtime.h tells whether one failed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/context_shard.h"
#include "backend/cuda/kernels/step_data.h"
#include "backend/tensor.h"

struct CUstream_st;

namespace baton::gpu {

using StreamRef = CUstream_st*;

constexpr int CeilDiv(int a, int b) { return (a + b - 1) / b; }

// Bump this whenever a kernel's bits change.
inline constexpr int kKernelRevision = 1;

// CUDA loads a kernel on first use, which can deadlock against a waiting NCCL kernel. These load
// them now, and must precede any launch.
void LoadRowKernels();
void LoadMatMulKernels();
void LoadAttentionKernels();
void LoadFoldKernels();
void LoadSamplerKernel();
void LoadBlockCopyKernel();

// One layer of the pool: [blocks, kv_heads, keys then values, block_size, head_size].
struct KvLayer {
  void* data;
  int kv_heads;
  int block_size;
  int head_size;
  bool fp8;  // Otherwise BF16, and both scales are 1. See KvScales.
  float key_scale;
  float value_scale;
};

struct EmbedArgs {
  const RowInfo* rows;
  const Sample* samples;  // Of the pass before.
  const uint16_t* table;  // [num_tokens, cols]
  float* out;             // [num_rows, cols]
  int num_rows;
  int cols;             // A multiple of 4.
  TokenId first_token;  // Of the table. Tokens outside it give zeros.
  int num_tokens;
};
void LaunchEmbed(const EmbedArgs& args, StreamRef stream);

struct RmsNormArgs {
  const float* in;
  const SampleInfo* samples;  // If not null, row i of `out` comes from row samples[i].row of `in`.
  const float* weight;        // [cols]
  uint16_t* out;              // [num_rows, cols]
  int num_rows;
  int cols;  // A multiple of 4.
  float eps;
};
void LaunchRmsNorm(const RmsNormArgs& args, StreamRef stream);

struct CopyRowsArgs {
  Tensor from;                // Its width is a multiple of 4, as are that of `to` and `first_col`.
  const SampleInfo* samples;  // As in RmsNormArgs.
  Tensor to;
  int first_col;  // Of `to`.
};
void LaunchCopyRows(const CopyRowsArgs& args, StreamRef stream);

// See Backend::PickColumns().
struct PickColumnsArgs {
  Tensor from;
  const float* columns;  // [to.cols]
  Tensor to;
};
void LaunchPickColumns(const PickColumnsArgs& args, StreamRef stream);

// See Backend::SumParts().
struct SumPartsArgs {
  const float* parts;  // [num_parts, count]
  float* to;           // [count]
  int num_parts;
  int64_t count;  // A multiple of 4.
  bool add;
};
void LaunchSumParts(const SumPartsArgs& args, StreamRef stream);

// See Backend::JoinColumns().
struct JoinColumnsArgs {
  Tensor parts;  // [parts * to.rows, the width of each]
  Tensor to;
};
void LaunchJoinColumns(const JoinColumnsArgs& args, StreamRef stream);

struct GateArgs {
  const uint16_t* gate_up;  // [num_rows, 2 cols]
  uint16_t* out;            // [num_rows, cols]: silu(gate) * up
  int num_rows;
  int cols;  // A multiple of 4.
};
void LaunchGate(const GateArgs& args, StreamRef stream);

// Divides each row by its Fp8Scale() and rounds it to FP8.
struct QuantizeArgs {
  const uint16_t* in;  // [num_rows, cols]
  void* out;           // [num_rows, cols]
  float* scales;       // [num_rows]
  int num_rows;
  int cols;  // A multiple of 4.
};
void LaunchQuantize(const QuantizeArgs& args, StreamRef stream);

// See RotaryParams. `bias` and the norms may be null.
struct RotateArgs {
  const RowInfo* rows;
  uint16_t* qkv;  // [num_rows, heads + 2 kv_heads, head_size]
  const float* bias;
  const float* q_norm;
  const float* k_norm;
  const float* angles;
  KvLayer kv;
  int num_rows;
  int heads;
  float norm_eps;
};
void LaunchRotate(const RotateArgs& args, StreamRef stream);

// What becomes of a product's F32 sums.
enum class Epilogue : uint8_t { kStoreBf16, kStoreF32, kAddF32 };

struct MatMulArgs {
  const void* operand;  // [rows, inputs]
  const void* weights;  // [outputs, inputs]
  void* out;            // [rows, outputs]
  int rows;
  int outputs;
  int inputs;  // A multiple of 32.
  Epilogue epilogue;
  // Both matrices are BF16, or both FP8. Then each sum is multiplied by the product of two scales.
  bool fp8 = false;
  const float* row_scales = nullptr;     // [rows]
  const float* weight_scales = nullptr;  // [outputs]
};
// Adds along the inputs in order, 32 bytes at a time. Its bits are the definition of a product.
void LaunchInOrderMatMul(const MatMulArgs& args, StreamRef stream);

// Random words that are between 1/128 and 2 in size, both as F32 and as two BF16. The second half
// of a row repeats the first, in even rows with the opposite sign if `cancel` is set.
struct FillArgs {
  uint32_t* words;  // [num_rows, cols]
  int num_rows;
  int cols;  // Even.
  bool cancel;
  // Makes each word four FP8 of any finite value. In a narrower range their sums would be exact.
  bool fp8 = false;
};
void LaunchFillRandom(const FillArgs& args, StreamRef stream);

struct HashArgs {
  const uint32_t* words;  // [num_rows, cols]
  uint64_t* hashes;       // [num_rows]
  int num_rows;
  int cols;
};
void LaunchHashRows(const HashArgs& args, StreamRef stream);

struct AttentionArgs {
  const RowInfo* rows;
  const AttentionTile* tiles;
  const int32_t* lists;
  const uint16_t* qkv;  // [num_rows, heads + 2 kv_heads, head_size]
  uint16_t* out;        // [num_rows, heads, head_size]
  float* states;        // For a shard, in place of `out`: [num_rows, heads] partials.
  float* partials;      // [partials, heads, PartialFloats(head_size)]
  KvLayer kv;
  int num_rows;
  int num_tiles;  // The first empty tile also ends them.
  int heads;
  int partition_size;
  float scale;  // log2(e) / sqrt(head_size), times the keys' scale.
};
// The state of one query over a partition or a shard: its weighted values, its maximum, its sum
// and two zeros.
constexpr int PartialFloats(int head_size) { return head_size + 4; }
// Any number of thread blocks gives the same result.
void LaunchAttention(const AttentionArgs& args, int thread_blocks, StreamRef stream);
// Finishes the rows that LaunchAttention() left as partials. In a shard it also gives the empty
// state to rows with no keys, padding included.
void LaunchAttentionMerge(const AttentionArgs& args, StreamRef stream);

struct FoldShardsArgs {
  const float* states;  // [num_shards, num_queries, PartialFloats(head_size)]
  uint16_t* out;        // [num_queries, head_size]: zeros where no shard has a key.
  int num_shards;
  int num_queries;
  int head_size;
  float value_scale;
};
void LaunchFoldShards(const FoldShardsArgs& args, StreamRef stream);

struct SamplerArgs {
  const SampleInfo* samples;
  int32_t* lists;  // The samples' biases are overwritten.
  float* logits;   // [num_samples, vocab_size]. Changed, then restored.
  Sample* out;     // [num_samples]
  int num_samples;
  int vocab_size;
};
void LaunchSampler(const SamplerArgs& args, StreamRef stream);

// The block ids travel as kernel arguments (at most 4 KiB), so a copy needs no buffer of its own.
inline constexpr int kMaxBlocksPerCopy = 480;
struct BlockCopyArgs {
  // Each [blocks, block_bytes], aligned to 16 bytes. If `from` is null, zeros are written.
  const std::byte* from;
  std::byte* to;
  int block_bytes;  // A multiple of 16.
  int num_blocks;
  BlockId from_blocks[kMaxBlocksPerCopy];
  BlockId to_blocks[kMaxBlocksPerCopy];
};
void LaunchBlockCopy(const BlockCopyArgs& args, StreamRef stream);

// Packs or unpacks some heads and slots of each block. See KvPart.
struct PartCopyArgs {
  KvLayer kv;
  int first_head;
  ContextShard slots;
  std::byte* staging;  // [num_blocks, part_bytes], aligned to 16 bytes.
  int part_bytes;      // Of whole heads, at those slots.
  bool unpack;
  int num_blocks;
  BlockId blocks[kMaxBlocksPerCopy];
};
void LaunchPartCopy(const PartCopyArgs& args, StreamRef stream);

}  // namespace baton::gpu
