#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "backend/kv_layout.h"
#include "checkpoint/weights.h"

namespace baton {

// The constants that a checkpoint gives each layer for an FP8 KV cache, or 1 where it gives none.
absl::StatusOr<std::vector<KvScales>> ReadKvScales(const Weights& weights, int num_layers);

}  // namespace baton
