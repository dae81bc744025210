#pragma once

#include "absl/status/status.h"
#include "backend/backend.h"
#include "backend/collectives.h"
#include "backend/rank_layout.h"
#include "checkpoint/model_config.h"

namespace baton {

// Where a network runs: a back end, and its place among the node's ranks.
struct DeviceRank {
  Backend* backend = nullptr;
  RankLayout layout;
  int index = 0;
  Collectives* collectives = nullptr;  // May be null if there is one rank.
};

// An error that names the field of the config that --tensor-parallel-size does not divide.
absl::Status CheckDivides(const RankLayout& layout, const ModelConfig& config);

}  // namespace baton
