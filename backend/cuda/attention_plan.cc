#include "backend/cuda/attention_plan.h"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu {
namespace {

// A longer chunk has tiles enough, and its partials would cost more than they save.
constexpr int kMaxSplitRows = 128;
// 68 MB with 32 heads of 128. A step that wants more has plenty of work without them.
constexpr int kPartialsLimit = 4096;

int EndOf(const Chunk& chunk) { return chunk.first_position + chunk.num_rows; }

// No rank keeps more than the first. Whatever sizes a buffer or refuses a batch counts these, so
// that all ranks decide alike.
int MostKeys(const StepLimits& limits, int positions) {
  ContextShard first = limits.shard;
  first.rank = 0;
  return first.Count(positions);
}

int Partitions(const StepLimits& limits, const Chunk& chunk) {
  return CeilDiv(limits.shard.Count(EndOf(chunk)), limits.partition_size);
}

}  // namespace

int BlocksFor(const StepLimits& limits, int positions) {
  return limits.kv.BlocksFor(MostKeys(limits, positions));
}

int MaxPartials(const StepLimits& limits, int rows) {
  const int64_t partitions = CeilDiv(MostKeys(limits, limits.max_positions), limits.partition_size);
  return static_cast<int>(std::min<int64_t>(rows * partitions, kPartialsLimit));
}

int MaxTiles(const StepLimits& limits, int rows, int kv_heads) {
  const int group = limits.num_heads / kv_heads;
  const int whole = rows * group / kTileQueries + std::min(rows, limits.max_chunks);
  return whole + MaxPartials(limits, rows) * CeilDiv(group, kTileQueries);
}

std::vector<ChunkPlace> PlaceChunks(std::span<const Chunk> chunks, const StepLimits& limits,
                                    int thread_blocks) {
  // In tiles times partitions, for the layer that has the fewest.
  const int kv_heads = std::ranges::min(limits.kv.kv_heads);
  int64_t work = 0;
  for (const Chunk& chunk : chunks) {
    const int64_t tiles = CeilDiv(chunk.num_rows * (limits.num_heads / kv_heads), kTileQueries);
    work += tiles * kv_heads * Partitions(limits, chunk);
  }

  std::vector<ChunkPlace> places;
  int num_blocks = 0;
  int num_partials = 0;
  for (const Chunk& chunk : chunks) {
    ChunkPlace& place = places.emplace_back(ChunkPlace{.block_table = num_blocks});
    num_blocks += BlocksFor(limits, EndOf(chunk));
    const int partitions = Partitions(limits, chunk);
    const bool over_half_a_share = int64_t{2} * partitions * thread_blocks > work;
    if (partitions > 1 && over_half_a_share && chunk.num_rows <= kMaxSplitRows &&
        num_partials + chunk.num_rows * partitions <= kPartialsLimit) {
      place.first_partial = num_partials;
      place.partials_per_row = partitions;
      num_partials += chunk.num_rows * partitions;
    }
  }
  return places;
}

std::vector<AttentionTile> CutTiles(std::span<const Chunk> chunks,
                                    std::span<const ChunkPlace> places, const StepLimits& limits,
                                    int kv_heads) {
  const int group = limits.num_heads / kv_heads;
  std::vector<AttentionTile> tiles;
  for (int i = 0; i < chunks.size(); ++i) {
    const Chunk& chunk = chunks[i];
    const int queries = chunk.num_rows * group;
    for (int first = 0; first < queries; first += kTileQueries) {
      const int count = std::min(kTileQueries, queries - first);
      const int end_key = limits.shard.Count(chunk.first_position + CeilDiv(first + count, group));
      const int keys_each = places[i].partials_per_row > 0 ? limits.partition_size : end_key;
      for (int key = 0; key < end_key; key += keys_each) {
        tiles.push_back({.first_row = chunk.first_row,
                         .block_table = places[i].block_table,
                         .first_query = first,
                         .num_queries = count,
                         .first_key = key,
                         .end_key = std::min(key + keys_each, end_key),
                         .first_partial = places[i].first_partial + key / keys_each,
                         .partials_per_row = places[i].partials_per_row});
      }
    }
  }
  std::ranges::stable_sort(tiles, std::greater(),
                           [](const AttentionTile& tile) { return tile.end_key - tile.first_key; });
  return tiles;
}

}  // namespace baton::gpu
