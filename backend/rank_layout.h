// How one node's work is cut over its ranks, as index arithmetic.
//
// Tensor parallelism cuts heads, the MLP and the vocabulary. Context parallelism cuts positions:
// the ranks that differ only in it hold the same weights and compute the same rows. A block has
// one id on all ranks, and each holds its own heads at its own positions.
#pragma once

#include <string>

#include "backend/context_shard.h"
#include "backend/kv_layout.h"

namespace baton {

// Consecutive rows, columns or heads.
struct IndexRange {
  int first = 0;
  int count = 0;

  bool operator==(const IndexRange&) const = default;
};

struct RankLayout {
  int tensor = 1;
  int context = 1;     // A power of two, at most 16.
  int interleave = 1;  // A power of two, at most 256. Means nothing if `context` is 1.

  int size() const { return tensor * context; }
  int TensorRank(int rank) const { return rank % tensor; }
  int ContextRank(int rank) const { return rank / tensor; }
  ContextShard Positions(int rank) const { return {context, ContextRank(rank), interleave}; }

  // Whether each rank's queries read whole KV heads of its own. `kv_heads` divides `heads`.
  bool Divides(int heads, int kv_heads) const;
  // The rank's query heads, or its KV heads. With fewer heads than ranks, neighbours share one.
  IndexRange Heads(int rank, int heads) const;
  // The rank's part of an MLP or a vocabulary. All are as wide, a multiple of 32 if there are
  // several, so the last may reach past `total`.
  IndexRange Share(int rank, int total) const;

  // `wanted`, raised until a block gives each rank whole runs and at least 8 slots.
  int BlockSize(int wanted) const;
  // What any one rank holds of blocks of that shape, whose size BlockSize() leaves as it is.
  KvShape RankShape(KvShape whole) const;

  // Equal for layouts that compute the same bits, such as "tensor 2, context 2, interleave 16".
  std::string ToString() const;
};

}  // namespace baton
