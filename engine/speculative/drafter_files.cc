#include "engine/speculative/drafter_files.h"

#include "base/status.h"
#include "checkpoint/model_files.h"

namespace baton {

absl::StatusOr<SpeculativeConfig> FetchDrafter(SpeculativeConfig config, bool dummy_weights) {
  if (config.model.empty() || !config.has_network()) return config;
  const auto files = ModelFiles::Open({config.model, config.revision, dummy_weights});
  const absl::Status fetched = files.ok() ? files->OpenWeights().status() : files.status();
  if (!fetched.ok()) return Annotate(fetched, "--speculative-config");
  config.model = files->folder();
  config.revision.clear();
  return config;
}

}  // namespace baton
