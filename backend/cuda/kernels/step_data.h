// What the host tells the kernels about one step. Valid C++17, because they include it.
//
// A recorded graph covers more rows, samples and tiles than its step has. The rest are all zeros,
// and the fields below are chosen so that zeros mean "no work".
#pragma once

#include <cstdint>

#include "backend/sampling.h"
#include "base/types.h"

namespace baton::gpu {

// An attention tile is this many queries, which meet this many keys at a time.
inline constexpr int kTileQueries = 64;
inline constexpr int kTileKeys = 64;

inline constexpr BlockId kNoBlock = -1;

// Keys go by their local numbers in the pool's ContextShard. With one rank, those are positions.
struct RowInfo {
  TokenId token;  // If negative, that of sample ~token of the pass before.
  int length;     // The row's position + 1.
  int num_keys;   // Those that it sees, which in a shard may be none.
  BlockId block;  // Takes its own key, the last of those. kNoBlock if that is another rank's.
  // If the row's attention is split: its partitions' states, which the merge kernel folds.
  int first_partial;
  int num_partials;
};

// Up to kTileQueries queries of one chunk against a run of keys, for each KV head. With `group`
// heads to a KV head, a chunk's query q is head q % group of its row q / group.
struct AttentionTile {
  int first_row;    // Of the chunk.
  int block_table;  // Where the chunk's blocks start in the step's lists.
  int first_query;
  int num_queries;
  int first_key;  // The start of a partition.
  int end_key;    // Past it: queries with no keys have no tile.
  // If the chunk is split, the keys are one partition, and the state of the chunk's row r goes to
  // partial first_partial + r * partials_per_row. Otherwise both are 0.
  int first_partial;
  int partials_per_row;
};

inline constexpr TokenId kNoToken = -1;

struct SampleInfo {
  bool wanted;
  bool has_mask;  // The words of a TokenMask follow its SeenTokens.
  int row;
  int position;
  TokenId given_token;  // Or kNoToken.
  int seen;             // Where its SeenTokens start in the step's lists.
  int num_seen;
  SamplingParams params;
};

}  // namespace baton::gpu
