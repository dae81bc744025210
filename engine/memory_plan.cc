#include "engine/memory_plan.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_format.h"
#include "base/units.h"

namespace baton {
namespace {

// A host has other work, so the pool takes no more than this unless one sequence needs it.
constexpr int64_t kCpuPoolBytes = int64_t{4} << 30;
// Graphs and kernels are loaded after the pool is sized.
constexpr int64_t kGpuMarginBytes = int64_t{512} << 20;
// Keeps every slot number within an int.
constexpr int64_t kMaxPoolTokens = int64_t{1} << 30;

// The most that a pool can take and leave the node working.
int64_t RoomBytes(const MemoryUse& memory) {
  const auto free_bytes = static_cast<int64_t>(memory.free_bytes);
  if (!memory.on_gpu) return free_bytes;
  return free_bytes - static_cast<int64_t>(memory.set_aside_bytes) - kGpuMarginBytes;
}

int64_t DefaultPoolBytes(const EngineOptions& options, int64_t sequence_bytes, MemoryUse memory) {
  if (!memory.on_gpu) {
    // Pages are committed as they are touched, so a prefill and a decode node on one host both see
    // the same free memory.
    return std::min(std::max(kCpuPoolBytes, sequence_bytes), RoomBytes(memory) / 3);
  }
  const auto share = static_cast<size_t>(memory.total_bytes * options.gpu_memory_utilization);
  memory.free_bytes = std::min(memory.free_bytes, share - std::min(share, memory.own_bytes));
  return RoomBytes(memory);
}

}  // namespace

size_t WeightBytes(const ModelConfig& config, const EngineOptions& options) {
  const bool fp8 = options.fp8_weights || config.fp8_weights;
  const RankLayout& ranks = options.ranks;
  ModelConfig own = config;
  own.vocab_size = ranks.Share(0, config.vocab_size).count;
  own.intermediate_size = ranks.Share(0, config.intermediate_size).count;
  own.num_heads = ranks.Heads(0, config.num_heads).count;
  for (int& heads : own.kv_heads) heads = ranks.Heads(0, heads).count;
  return 2 * own.ParameterCount() - (fp8 ? own.LayerMatrixCount() : 0);
}

absl::StatusOr<int> WantedModelLen(const ModelConfig& config, const EngineOptions& options) {
  if (options.max_model_len > config.max_position_embeddings) {
    return absl::InvalidArgumentError(
        absl::StrFormat("--max-model-len %d is more than the model's max_position_embeddings, %d",
                        options.max_model_len, config.max_position_embeddings));
  }
  const int wanted =
      options.max_model_len > 0 ? options.max_model_len : config.max_position_embeddings;
  if (config.sliding_window > 0 && wanted > config.sliding_window) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "config.json: sliding_window is shorter than the context of %d tokens, but Baton runs only "
        "full attention: pass --max-model-len %d, within which the two are the same",
        wanted, config.sliding_window));
  }
  return wanted;
}

absl::StatusOr<PoolPlan> PlanPool(const EngineOptions& options, int wanted_model_len,
                                  const KvShape& kv, const MemoryUse& memory) {
  const auto block_bytes = static_cast<int64_t>(kv.BlockBytes());
  const int block_tokens = kv.block_size * options.ranks.context;
  const int64_t max_blocks = kMaxPoolTokens / block_tokens;
  int64_t blocks = options.num_kv_blocks;
  if (blocks == 0) {
    const int64_t sequence_bytes =
        (wanted_model_len + block_tokens - 1) / block_tokens * block_bytes;
    blocks = std::min(DefaultPoolBytes(options, sequence_bytes, memory) / block_bytes, max_blocks);
  } else if (const int64_t fit =
                 std::clamp<int64_t>(RoomBytes(memory) / block_bytes, 0, max_blocks);
             blocks > fit) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "--num-kv-blocks %d needs %s, and %s are free: at most %d blocks fit", blocks,
        FormatBytes(blocks * block_bytes), FormatBytes(memory.free_bytes), fit));
  }
  if (blocks <= 0) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the weights leave no memory for the KV cache: %s",
        memory.on_gpu ? "raise --gpu-memory-utilization or lower --max-num-batched-tokens"
                      : "free some, or use a smaller model"));
  }
  const auto capacity = static_cast<int>(blocks * block_tokens);
  if (options.max_model_len > capacity) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "--max-model-len %d does not fit the KV cache of %s: --max-model-len %d would fit",
        options.max_model_len, FormatBytes(blocks * block_bytes), capacity));
  }
  return PoolPlan{static_cast<int>(blocks), std::min(wanted_model_len, capacity)};
}

}  // namespace baton
