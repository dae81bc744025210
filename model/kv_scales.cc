#include "model/kv_scales.h"

#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton {
namespace {

// `kind` is "k" or "v".
absl::StatusOr<float> ReadScale(const Weights& weights, int layer, const std::string& kind) {
  const std::string scale = kind + "_scale";
  // The tools that write them have used all of these names.
  for (const std::string& last :
       {scale, absl::StrCat(kind, "_proj.", scale), "attn." + scale, std::string("kv_scale")}) {
    const std::string name = absl::StrCat("model.layers.", layer, ".self_attn.", last);
    if (!weights.Has(name)) continue;
    ASSIGN_OR_RETURN(const std::vector<float> values, weights.ReadScales(name, 1));
    if (std::isnormal(values[0])) return values[0];
    return absl::InvalidArgumentError(absl::StrCat("tensor ", name, " must be above 0"));
  }
  return 1;
}

}  // namespace

absl::StatusOr<std::vector<KvScales>> ReadKvScales(const Weights& weights, int num_layers) {
  std::vector<KvScales> scales(num_layers);
  for (int layer = 0; layer < num_layers; ++layer) {
    ASSIGN_OR_RETURN(scales[layer].key, ReadScale(weights, layer, "k"));
    ASSIGN_OR_RETURN(scales[layer].value, ReadScale(weights, layer, "v"));
  }
  return scales;
}

}  // namespace baton
