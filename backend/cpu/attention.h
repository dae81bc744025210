// Paged causal attention: one algorithm for prompt rows and decode rows.
//
// Keys are taken in tiles and partitions at absolute positions. Each partition starts from the
// empty state, and partitions are folded from left to right, by one thread or after several. In a
// shard, keys go by their local numbers.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/kv_pool.h"
#include "backend/cpu/thread_pool.h"

namespace baton::cpu {

class Attention {
 public:
  // `limits` are those of one pass, and layers count from the start of the pool. The references
  // must outlive this.
  Attention(const StepLimits& limits, const Kernels& kernels, KvPool& kv, ThreadPool& pool);
  ~Attention();

  // Once a step. `batch` must live until the step ends.
  void Plan(const Batch& batch);

  // See Backend.
  void RotateAndStore(int layer, const RotaryParams& params, Tensor qkv);
  // In a shard, this is AttendShard().
  void Attend(int layer, Tensor qkv, Tensor out);
  void FoldShards(int layer, Tensor states, Tensor out);

 private:
  struct QueryBlock;
  struct Scratch;

  void RotateAndStoreRow(int layer, const RotaryParams& params, Tensor qkv, int row);

  void PlanBlocks(int kv_heads);
  void AttendWhole(int layer, Tensor qkv, Tensor out);
  void AttendSplit(int layer, Tensor qkv, Tensor out);
  int NumPartitions(const QueryBlock& block) const;
  // `states` and `totals` have one entry for each query of the block.
  void ScanPartition(int layer, const QueryBlock& block, int partition, Scratch& scratch,
                     SoftmaxState* states) const;
  void ScanTile(int layer, const QueryBlock& block, int start, Scratch& scratch,
                SoftmaxState* states) const;
  void FoldPartition(const QueryBlock& block, int partition, const SoftmaxState* states,
                     SoftmaxState* totals) const;
  void LoadQueries(const QueryBlock& block, Tensor qkv, Scratch& scratch) const;
  void StoreResults(int layer, const QueryBlock& block, const SoftmaxState* totals,
                    Tensor out) const;

  const StepLimits limits_;
  const Kernels& kernels_;
  KvPool& kv_;
  ThreadPool& pool_;
  std::vector<Scratch> scratch_;  // [threads]

  const Batch* batch_ = nullptr;
  std::vector<const Chunk*> row_chunks_;  // [rows]
  // The step's queries, cut up for layers with `planned_kv_heads_`. Those with most keys are first.
  std::vector<QueryBlock> blocks_;
  int planned_kv_heads_ = 0;
  std::vector<SoftmaxState> partials_;  // For AttendSplit().
};

}  // namespace baton::cpu
