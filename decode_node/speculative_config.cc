#include "decode_node/speculative_config.h"

#include <algorithm>

#include "base/status.h"

namespace baton {

absl::StatusOr<SpeculativeConfig> ResolveForDecode(std::string_view json) {
  ASSIGN_OR_RETURN(SpeculativeConfig config, ParseSpeculativeConfig(json));
  if (config.method == SpeculativeMethod::kNone) return config;
  int& tokens = config.num_speculative_tokens;
  int& steps = config.num_model_steps;
  if (tokens == 0 && (!config.has_network() || config.with_ngram)) {
    // Lookup is free, and an adaptive depth uses a long draft only where it pays.
    tokens = std::max(steps, config.adaptive ? 8 : 3);
  } else if (tokens == 0) {
    tokens = steps > 0 ? steps : 3;
  }
  if (config.has_network() && steps == 0) steps = config.with_ngram ? 1 : tokens;
  return config;
}

}  // namespace baton
