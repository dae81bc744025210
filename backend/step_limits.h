// The sizes of steps: the largest that a back end must be ready for, and the one at hand.
#pragma once

#include <vector>

#include "backend/batch.h"
#include "backend/context_shard.h"
#include "backend/kv_layout.h"

namespace baton {

// What no batch will exceed, and the sizes that scratch memory depends on.
struct StepLimits {
  int max_rows = 0;
  int max_chunks = 0;
  int max_samples = 0;
  int max_positions = 0;
  int num_heads = 0;
  int vocab_size = 0;
  int partition_size = 0;  // Keys in one attention partition: a multiple of 64.
  KvShape kv;
  // Both are 0 without a drafter. Each of its passes has at most max_chunks samples.
  int draft_heads = 0;
  int max_draft_passes = 0;
  // A rank's heads and `kv` are its own share, so a block covers kv.block_size * shard.ranks
  // positions. The other sizes are the whole node's.
  ContextShard shard;

  // The kinds of pass that may be launched.
  std::vector<Pass> Passes() const;
  // The limits of a model that has only the layers of `pass`.
  StepLimits For(Pass pass) const;
};

// The rows that a forward pass must cover. A back end may round both counts up from the batch's.
struct StepShape {
  int rows = 0;
  int samples = 0;  // May be 0.
  Pass pass = Pass::kModel;
};

}  // namespace baton
