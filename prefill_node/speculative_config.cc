#include "prefill_node/speculative_config.h"

#include "absl/log/log.h"
#include "base/status.h"

namespace baton {

absl::StatusOr<SpeculativeConfig> ResolveForPrefill(std::string_view json) {
  ASSIGN_OR_RETURN(SpeculativeConfig config, ParseSpeculativeConfig(json));
  const int depth = config.has_network() ? 1 : 0;
  LOG_IF(INFO, config.has_network())
      << "a prefill node never decodes, so for " << MethodName(config.method)
      << " it forces num_speculative_tokens and num_model_steps to 1";
  config.num_speculative_tokens = config.num_model_steps = depth;
  config.with_ngram = false;
  // The decode node counts on the drafter's KV of every prompt.
  config.adaptive = false;
  return config;
}

}  // namespace baton
