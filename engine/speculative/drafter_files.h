// The download of a draft network, for a process that starts others which load it.
#pragma once

#include "absl/status/statusor.h"
#include "engine/speculative/config.h"

namespace baton {

// Returns `config` with the folder that now holds its model, if it names one.
absl::StatusOr<SpeculativeConfig> FetchDrafter(SpeculativeConfig config, bool dummy_weights);

}  // namespace baton
