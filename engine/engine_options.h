#pragma once

#include <algorithm>
#include <optional>

#include "backend/rank_layout.h"

namespace baton {

// The engine flags, under their flags' names. 0 leaves a choice to the engine.
struct EngineOptions {
  // 0: the model's own limit, or what the pool holds if that is less.
  int max_model_len = 0;
  int max_num_seqs = 256;
  // 0: ModelRunner chooses by the device.
  int max_num_batched_tokens = 0;
  // The most prompt tokens in a step that also has streams. 0: Scheduler::FavourStreams() decides.
  int max_prompt_tokens_per_step = 0;
  // A power of two from 8 to 4096. ModelRunner raises it to what `ranks` needs.
  int block_size = 16;
  // 0: sized from the memory that is left.
  int num_kv_blocks = 0;
  // A multiple of 64.
  int max_partition_size = 256;
  // The share of the GPU that this process may use for everything.
  double gpu_memory_utilization = 0.9;
  bool enable_prefix_caching = true;
  // The most draft tokens in one step. It follows from the node's speculative config.
  int max_draft_rows = 0;
  // --quantization fp8. ModelRunner also sets it for a checkpoint that is FP8 already.
  bool fp8_weights = false;
  // --kv-cache-dtype fp8
  bool fp8_kv_cache = false;
  // Whether a step is planned and queued while the one before it runs. Empty: on a GPU.
  std::optional<bool> async_scheduling;
  // --tensor-parallel-size, --context-parallel-size and --cp-kv-cache-interleave-size
  RankLayout ranks;
};

// The most SampleRows in one step: each has a row of logits.
inline int MaxSamples(const EngineOptions& resolved) {
  return std::min(resolved.max_num_batched_tokens, resolved.max_num_seqs + resolved.max_draft_rows);
}

}  // namespace baton
