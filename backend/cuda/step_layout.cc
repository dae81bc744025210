#include "backend/cuda/step_layout.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "backend/cuda/attention_plan.h"
#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu {
namespace {

// A sequence cannot have seen more tokens than it has and biases, but one row may list them all.
size_t MaxSeenTokens(const StepLimits& limits) {
  const size_t each = std::min(limits.vocab_size, limits.max_positions + kMaxBiases);
  return each * limits.max_samples + limits.vocab_size;
}

bool InRange(int value, size_t end) { return value >= 0 && value < end; }

bool ChunksFit(const Batch& batch, const StepLimits& limits, int num_blocks) {
  int rows = 0;
  for (const Chunk& chunk : batch.chunks) {
    const int end = chunk.first_position + chunk.num_rows;
    if (chunk.first_row != rows || chunk.num_rows < 1 || chunk.first_position < 0 ||
        end > limits.max_positions || chunk.blocks.size() < BlocksFor(limits, end) ||
        !std::ranges::all_of(chunk.blocks, [&](BlockId id) { return InRange(id, num_blocks); })) {
      return false;
    }
    rows += chunk.num_rows;
  }
  return batch.chunks.size() <= limits.max_chunks && rows == batch.tokens.size();
}

bool SamplesFit(const Batch& batch, const StepLimits& limits) {
  size_t seen = 0;
  for (const SampleRow& sample : batch.samples) {
    const auto known = [&](TokenId token) { return InRange(token, limits.vocab_size); };
    if (!InRange(sample.row, batch.tokens.size()) || !known(sample.given_token.value_or(0)) ||
        !InRange(sample.params.top_logprobs, kMaxTopLogprobs + 1) ||
        !std::ranges::all_of(sample.seen, known, &SeenToken::token)) {
      return false;
    }
    seen += sample.seen.size();
  }
  return batch.samples.size() <= limits.max_samples && seen <= MaxSeenTokens(limits);
}

void PackRows(const Batch& batch, const Chunk& chunk, const ChunkPlace& place,
              const StepLimits& limits, RowInfo* rows) {
  for (int i = 0; i < chunk.num_rows; ++i) {
    const int position = chunk.first_position + i;
    const int keys = limits.shard.Count(position + 1);
    rows[chunk.first_row + i] = {
        .token = batch.tokens[chunk.first_row + i],
        .length = position + 1,
        .num_keys = keys,
        .block = limits.shard.Holds(position) ? chunk.blocks[(keys - 1) / limits.kv.block_size]
                                              : kNoBlock,
        .first_partial = place.first_partial + i * place.partials_per_row,
        .num_partials = place.partials_per_row > 0 ? CeilDiv(keys, limits.partition_size) : 0};
  }
}

}  // namespace

StepLayout::StepLayout(const StepLimits& limits, StepShape shape) {
  size_t end = 0;
  const auto reserve = [&end](size_t bytes) {
    const size_t offset = end;
    end += (bytes + 15) / 16 * 16;
    return offset;
  };
  rows = reserve(shape.rows * sizeof(RowInfo));
  samples = reserve(shape.samples * sizeof(SampleInfo));
  for (const int kv_heads : limits.kv.kv_heads) {
    if (tiles.contains(kv_heads)) continue;
    const int capacity = MaxTiles(limits, shape.rows, kv_heads);
    tiles[kv_heads] = {reserve(capacity * sizeof(AttentionTile)), capacity};
  }
  lists = end;
}

size_t MaxStepBytes(const StepLimits& limits) {
  const size_t blocks = BlocksFor(limits, limits.max_positions);
  const size_t mask_words = TokenMask::WordsFor(limits.vocab_size);
  return StepLayout(limits, {limits.max_rows, limits.max_samples}).lists +
         sizeof(int32_t) * blocks * limits.max_chunks + sizeof(SeenToken) * MaxSeenTokens(limits) +
         sizeof(uint32_t) * mask_words * limits.max_samples;
}

absl::Status CheckBatch(const Batch& batch, const StepLimits& limits, int num_blocks,
                        int samples_before) {
  const auto known = [&](TokenId token) {
    return InRange(token, limits.vocab_size) || InRange(Carried(token), samples_before);
  };
  if (batch.tokens.empty() || batch.tokens.size() > limits.max_rows ||
      !std::ranges::all_of(batch.tokens, known)) {
    return absl::InvalidArgumentError("the step's tokens are outside the back end's limits");
  }
  if (!ChunksFit(batch, limits, num_blocks)) {
    return absl::InvalidArgumentError("the step's chunks are outside the back end's limits");
  }
  if (!SamplesFit(batch, limits)) {
    return absl::InvalidArgumentError("the step's samples are outside the back end's limits");
  }
  return absl::OkStatus();
}

PackedStep PackStep(const Batch& batch, const StepLimits& limits, const StepLayout& layout,
                    int thread_blocks, std::byte* out) {
  std::memset(out, 0, layout.lists);
  auto* const lists = reinterpret_cast<int32_t*>(out + layout.lists);
  int32_t* next = lists;
  PackedStep packed;

  const std::vector<ChunkPlace> places = PlaceChunks(batch.chunks, limits, thread_blocks);
  for (int i = 0; i < batch.chunks.size(); ++i) {
    const Chunk& chunk = batch.chunks[i];
    PackRows(batch, chunk, places[i], limits, reinterpret_cast<RowInfo*>(out + layout.rows));
    const int blocks = BlocksFor(limits, chunk.first_position + chunk.num_rows);
    next = std::copy_n(chunk.blocks.begin(), blocks, lists + places[i].block_table);
    packed.has_partials |= places[i].partials_per_row > 0;
  }

  for (const auto& [kv_heads, room] : layout.tiles) {
    const std::vector<AttentionTile> tiles = CutTiles(batch.chunks, places, limits, kv_heads);
    CHECK_LE(tiles.size(), room.capacity);
    std::ranges::copy(tiles, reinterpret_cast<AttentionTile*>(out + room.offset));
    packed.num_tiles[kv_heads] = static_cast<int>(tiles.size());
  }

  auto* info = reinterpret_cast<SampleInfo*>(out + layout.samples);
  for (const SampleRow& sample : batch.samples) {
    *info++ = {.wanted = true,
               .has_mask = sample.write_mask != nullptr,
               .row = sample.row,
               .position = sample.position,
               .given_token = sample.given_token.value_or(kNoToken),
               .seen = static_cast<int>(next - lists),
               .num_seen = static_cast<int>(sample.seen.size()),
               .params = sample.params};
    next = reinterpret_cast<int32_t*>(
        std::ranges::copy(sample.seen, reinterpret_cast<SeenToken*>(next)).out);
    if (!sample.write_mask) continue;
    const TokenMask mask(reinterpret_cast<uint32_t*>(next), limits.vocab_size);
    sample.write_mask(mask);
    CHECK(!mask.empty());
    next += mask.words().size();
  }
  packed.bytes = layout.lists + sizeof(int32_t) * (next - lists);
  return packed;
}

}  // namespace baton::gpu
