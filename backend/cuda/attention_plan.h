// Cuts a step's attention into tiles. Nothing here can change a bit of the result, only its speed.
#pragma once

#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/cuda/kernels/step_data.h"

namespace baton::gpu {

// Where a chunk's work lies in the step's buffers.
struct ChunkPlace {
  int block_table = 0;
  // As in AttentionTile: both are 0 unless the chunk is split.
  int first_partial = 0;
  int partials_per_row = 0;
};

// The blocks that hold a sequence's first `positions`: the same number on every rank.
int BlocksFor(const StepLimits& limits, int positions);

// The most partials, and tiles for layers of `kv_heads`, that a step of `rows` can have.
int MaxPartials(const StepLimits& limits, int rows);
int MaxTiles(const StepLimits& limits, int rows, int kv_heads);

// Lays the chunks' block tables end to end, and splits those chunks that would otherwise keep a
// few of the GPU's `thread_blocks` busy long after the rest.
std::vector<ChunkPlace> PlaceChunks(std::span<const Chunk> chunks, const StepLimits& limits,
                                    int thread_blocks);

// The longest first, so that the thread blocks finish together.
std::vector<AttentionTile> CutTiles(std::span<const Chunk> chunks,
                                    std::span<const ChunkPlace> places, const StepLimits& limits,
                                    int kv_heads);

}  // namespace baton::gpu
