#include "tests/load_ranks.h"
#include "tests/rank_rig.h"

namespace baton {

absl::StatusOr<std::unique_ptr<Runner>> LoadRanks(const CheckpointSpec& model,
                                                  const EngineOptions& options,
                                                  const SpeculativeConfig& speculation) {
  return RankRig::Load(model, options, CpuRanks(options.ranks), speculation);
}

}  // namespace baton
