#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "engine/speculative/config.h"

namespace baton {

// What --speculative-config means to a prefill node. It never decodes: a draft network runs once,
// over the prompt, and lookup leaves nothing to hand over.
absl::StatusOr<SpeculativeConfig> ResolveForPrefill(std::string_view json);

}  // namespace baton
