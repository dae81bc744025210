#include "backend/cpu/attention.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <utility>

#include "absl/log/check.h"

namespace baton::cpu {
namespace {

// Queries that share each loaded tile.
constexpr int kBlockQueries = 48;
// With fewer blocks than this for each thread, partitions become tasks of their own.
constexpr int kMinBlocksPerThread = 4;

void Reset(SoftmaxState* states, int count, int head_size) {
  for (SoftmaxState& state : std::span(states, count)) {
    std::fill_n(state.out, head_size, 0.0F);
    state.max = -std::numeric_limits<float>::infinity();
    state.sum = 0;
  }
}

// To and from the form in which ranks exchange a state.
void Save(const SoftmaxState& state, int head_size, float* to) {
  std::copy_n(state.out, head_size, to);
  to[head_size] = state.max;
  to[head_size + 1] = state.sum;
}

SoftmaxState Restore(const float* from, int head_size) {
  SoftmaxState state;
  std::copy_n(from, head_size, state.out);
  state.max = from[head_size];
  state.sum = from[head_size + 1];
  return state;
}

const float* FloatsOrNull(Tensor tensor, int col = 0) {
  return tensor.data ? FloatsAt(tensor, 0, col) : nullptr;
}

}  // namespace

// A chunk's queries for one KV head are numbered row by row, `group` to a row. A block is a run of
// them, so positions never fall along it.
struct Attention::QueryBlock {
  const Chunk* chunk;
  ContextShard shard;
  int kv_head;
  int group;
  int first;
  int count;

  int Row(int query) const { return chunk->first_row + (first + query) / group; }
  int Head(int query) const { return kv_head * group + (first + query) % group; }
  int NumKeys(int query) const {
    const int positions = chunk->first_position + (first + query) / group + 1;
    return shard.ranks == 1 ? positions : shard.Count(positions);  // Spares a division.
  }
  int MostKeys() const { return NumKeys(count - 1); }
  // How many queries come before that key.
  int Before(int key) const {
    return std::max(0, (shard.Position(key) - chunk->first_position) * group - first);
  }
};

struct Attention::Scratch {
  KvTile tile;
  SoftmaxState states[kBlockQueries];
  SoftmaxState totals[kBlockQueries];
  float scores[kBlockQueries * kTileKeys];
  // Room for operands of either type.
  float weights[kBlockQueries * kTileKeys];
  float queries[kBlockQueries * kMaxHeadSize];
};

Attention::Attention(const StepLimits& limits, const Kernels& kernels, KvPool& kv, ThreadPool& pool)
    : limits_(limits), kernels_(kernels), kv_(kv), pool_(pool), scratch_(pool.size()) {
  CHECK(limits.kv.head_size == 64 || limits.kv.head_size == 128);
  CHECK(limits.partition_size > 0 && limits.partition_size % kTileKeys == 0);
}

Attention::~Attention() = default;

void Attention::Plan(const Batch& batch) {
  batch_ = &batch;
  planned_kv_heads_ = 0;
  row_chunks_.clear();
  for (const Chunk& chunk : batch.chunks) {
    const int keys = limits_.shard.Count(chunk.first_position + chunk.num_rows);
    CHECK_GE(chunk.blocks.size(), limits_.kv.BlocksFor(keys));
    row_chunks_.insert(row_chunks_.end(), chunk.num_rows, &chunk);
  }
  CHECK_EQ(row_chunks_.size(), batch.tokens.size());
}

void Attention::RotateAndStore(int layer, const RotaryParams& params, Tensor qkv) {
  pool_.ForEachRow(qkv.rows, [&](int row) { RotateAndStoreRow(layer, params, qkv, row); });
}

void Attention::RotateAndStoreRow(int layer, const RotaryParams& params, Tensor qkv, int row) {
  const Chunk& chunk = *row_chunks_[row];
  const int position = chunk.first_position + row - chunk.first_row;
  const int size = limits_.kv.head_size;
  const int kv_heads = kv_.layout().shape().kv_heads[layer];
  const float* angles = FloatsAt(params.angles, position);
  const auto transform = [&](int head, Tensor norm, bool rotate, void* to, DType dtype) {
    kernels_.transform_head(At(qkv, row, head * size),
                            {FloatsOrNull(params.bias, head * size), FloatsOrNull(norm),
                             params.norm_eps, rotate ? angles : nullptr},
                            {to, dtype, 1, size});
  };
  for (int head = 0; head < limits_.num_heads; ++head) {
    transform(head, params.q_norm, /*rotate=*/true, At(qkv, row, head * size), qkv.dtype);
  }
  if (!limits_.shard.Holds(position)) return;
  const int local = limits_.shard.Count(position);
  for (int head = 0; head < kv_heads; ++head) {
    alignas(float) std::byte key[kMaxHeadSize * sizeof(float)];
    alignas(float) std::byte value[kMaxHeadSize * sizeof(float)];
    transform(limits_.num_heads + head, params.k_norm, /*rotate=*/true, key, kv_.input_type());
    transform(limits_.num_heads + kv_heads + head, {}, /*rotate=*/false, value, kv_.input_type());
    kv_.Store({layer, head, chunk.blocks}, local, key, value);
  }
}

void Attention::Attend(int layer, Tensor qkv, Tensor out) {
  const int kv_heads = kv_.layout().shape().kv_heads[layer];
  if (std::exchange(planned_kv_heads_, kv_heads) != kv_heads) PlanBlocks(kv_heads);
  if (blocks_.empty()) return;
  const bool few_blocks = pool_.size() > 1 && blocks_.size() < kMinBlocksPerThread * pool_.size();
  if (few_blocks && NumPartitions(blocks_.front()) > 1) {
    AttendSplit(layer, qkv, out);
  } else {
    AttendWhole(layer, qkv, out);
  }
}

void Attention::PlanBlocks(int kv_heads) {
  const int group = limits_.num_heads / kv_heads;
  blocks_.clear();
  for (const Chunk& chunk : batch_->chunks) {
    const int queries = chunk.num_rows * group;
    for (int head = 0; head < kv_heads; ++head) {
      for (int first = 0; first < queries; first += kBlockQueries) {
        blocks_.push_back(
            {&chunk, limits_.shard, head, group, first, std::min(kBlockQueries, queries - first)});
      }
    }
  }
  std::ranges::stable_sort(blocks_, std::greater(), &QueryBlock::MostKeys);
}

int Attention::NumPartitions(const QueryBlock& block) const {
  return DivideUp(block.MostKeys(), limits_.partition_size);
}

void Attention::AttendWhole(int layer, Tensor qkv, Tensor out) {
  pool_.Run(static_cast<int>(blocks_.size()), [&](int task, int thread) {
    const QueryBlock& block = blocks_[task];
    Scratch& scratch = scratch_[thread];
    LoadQueries(block, qkv, scratch);
    Reset(scratch.totals, block.count, limits_.kv.head_size);
    for (int partition = 0; partition < NumPartitions(block); ++partition) {
      ScanPartition(layer, block, partition, scratch, scratch.states);
      FoldPartition(block, partition, scratch.states, scratch.totals);
    }
    StoreResults(layer, block, scratch.totals, out);
  });
}

void Attention::AttendSplit(int layer, Tensor qkv, Tensor out) {
  const int blocks = static_cast<int>(blocks_.size());
  const int partitions = NumPartitions(blocks_.front());
  const size_t queries = std::ranges::max(blocks_, {}, &QueryBlock::count).count;
  partials_.resize(std::max(partials_.size(), queries * blocks * partitions));
  const auto partial = [&](int block, int partition) {
    return &partials_[(partition * blocks + block) * queries];
  };
  pool_.Run(blocks * partitions, [&](int task, int thread) {
    const int index = task % blocks;
    const int partition = task / blocks;
    if (partition >= NumPartitions(blocks_[index])) return;
    LoadQueries(blocks_[index], qkv, scratch_[thread]);
    ScanPartition(layer, blocks_[index], partition, scratch_[thread], partial(index, partition));
  });
  pool_.Run(blocks, [&](int index, int thread) {
    const QueryBlock& block = blocks_[index];
    Reset(scratch_[thread].totals, block.count, limits_.kv.head_size);
    for (int partition = 0; partition < NumPartitions(block); ++partition) {
      FoldPartition(block, partition, partial(index, partition), scratch_[thread].totals);
    }
    StoreResults(layer, block, scratch_[thread].totals, out);
  });
}

void Attention::ScanPartition(int layer, const QueryBlock& block, int partition, Scratch& scratch,
                              SoftmaxState* states) const {
  const int begin = partition * limits_.partition_size;
  const int end = begin + std::min(limits_.partition_size, block.MostKeys() - begin);
  Reset(states, block.count, limits_.kv.head_size);
  for (int start = begin; start < end; start += kTileKeys) {
    ScanTile(layer, block, start, scratch, states);
  }
}

void Attention::ScanTile(int layer, const QueryBlock& block, int start, Scratch& scratch,
                         SoftmaxState* states) const {
  const int size = limits_.kv.head_size;
  const int most_keys = block.MostKeys();
  const int keys = std::min(kTileKeys, most_keys - start);
  const int skipped = block.Before(start);
  const int rows = block.count - skipped;
  int visible[kBlockQueries];
  for (int i = 0; i < rows; ++i) visible[i] = std::min(keys, block.NumKeys(skipped + i) - start);

  const KvHead head{layer, block.kv_head, block.chunk->blocks};
  kv_.Load(head, start, keys, kernels_, scratch.tile);
  // The products read one tile between them, so they can fetch the next one.
  int ahead = start + kTileKeys;
  const auto multiply = [&](Product product) {
    product.rows = rows;
    product.next = ahead < most_keys ? kv_.Share(head, ahead) : product.strip;
    kernels_.multiply(product);
    ahead += product.pairs * kStripCols / size;
  };
  for (int key = 0; key < keys; key += kStripCols) {
    multiply({.left = At({scratch.queries, kernels_.operand_type, block.count, size}, skipped),
              .left_stride = size,
              .strip = scratch.tile.keys[key / kStripCols][0],
              .pairs = size / 2,
              .sums = scratch.scores + key,
              .sums_stride = kTileKeys});
  }
  kernels_.softmax_tile({scratch.scores, visible, rows, size,
                         kv_.layout().shape().Scales(layer).key, states + skipped,
                         scratch.weights});
  // A query meets the values of later rows of its chunk here, with weight 0. They are finite.
  for (int col = 0; col < size; col += kStripCols) {
    multiply({.left = scratch.weights,
              .left_stride = kTileKeys,
              .strip = scratch.tile.values[col / kStripCols][0],
              .pairs = DivideUp(keys, 2),
              .sums = states[skipped].out + col,
              .sums_stride = sizeof(SoftmaxState) / sizeof(float),
              .accumulate = true});
  }
}

void Attention::FoldPartition(const QueryBlock& block, int partition, const SoftmaxState* states,
                              SoftmaxState* totals) const {
  for (int query = block.Before(partition * limits_.partition_size); query < block.count; ++query) {
    kernels_.fold(states[query], limits_.kv.head_size, totals[query]);
  }
}

void Attention::LoadQueries(const QueryBlock& block, Tensor qkv, Scratch& scratch) const {
  const int size = limits_.kv.head_size;
  const Tensor queries{scratch.queries, qkv.dtype, block.count, size};
  for (int query = 0; query < block.count; ++query) {
    std::memcpy(At(queries, query), At(qkv, block.Row(query), block.Head(query) * size),
                size * SizeOf(qkv.dtype));
  }
}

void Attention::StoreResults(int layer, const QueryBlock& block, const SoftmaxState* totals,
                             Tensor out) const {
  const int size = limits_.kv.head_size;
  const float scale = kv_.layout().shape().Scales(layer).value;
  for (int query = 0; query < block.count; ++query) {
    const int row = block.Row(query);
    const int head = block.Head(query);
    if (limits_.shard.ranks == 1) {
      kernels_.normalize(totals[query], size, scale, At(out, row, head * size));
    } else {
      Save(totals[query], size, FloatsAt(out, row, head * StateFloats(size)));
    }
  }
}

void Attention::FoldShards(int layer, Tensor states, Tensor out) {
  const int size = limits_.kv.head_size;
  const float scale = kv_.layout().shape().Scales(layer).value;
  pool_.ForEachRow(out.rows, [&](int row) {
    for (int head = 0; head < limits_.num_heads; ++head) {
      SoftmaxState total;
      Reset(&total, 1, size);
      // The first shard has position 0, so `total` has keys before it meets an empty state.
      for (int shard_row = row; shard_row < states.rows; shard_row += out.rows) {
        kernels_.fold(Restore(FloatsAt(states, shard_row, head * StateFloats(size)), size), size,
                      total);
      }
      kernels_.normalize(total, size, scale, At(out, row, head * size));
    }
  });
}

}  // namespace baton::cpu
