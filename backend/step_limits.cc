#include "backend/step_limits.h"

namespace baton {

std::vector<Pass> StepLimits::Passes() const {
  std::vector<Pass> passes = {Pass::kModel};
  if (max_draft_passes > 0) passes.push_back(Pass::kFirstDraft);
  if (max_draft_passes > 1) passes.push_back(Pass::kNextDraft);
  return passes;
}

StepLimits StepLimits::For(Pass pass) const {
  StepLimits part = *this;
  if (pass == Pass::kModel) {
    part.kv = kv.WithoutDraftLayers();
  } else {
    if (pass == Pass::kNextDraft) part.max_rows = max_chunks;
    part.max_samples = max_chunks;
    part.num_heads = draft_heads;
    part.kv = {.block_size = kv.block_size,
               .head_size = kv.draft_head_size,
               .kv_heads = {kv.kv_heads.begin() + kv.target_layers(), kv.kv_heads.end()},
               .fp8 = kv.fp8};
  }
  return part;
}

}  // namespace baton
