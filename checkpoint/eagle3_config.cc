#include "checkpoint/eagle3_config.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "checkpoint/config_fields.h"

namespace baton {
namespace {

std::vector<int> ReadTaps(const ConfigFields& fields, int target_layers) {
  const std::string key = "eagle_aux_hidden_state_layer_ids";
  if (fields.Has(key)) return fields.Integers(key, 0, target_layers - 1);
  if (const ConfigFields nested = fields.Object("eagle_config"); nested.Has(key)) {
    std::vector<int> taps = nested.Integers(key, 0, target_layers - 1);
    // Heads that start at 1 here count layers by their outputs, which the next layers take in.
    if (taps.front() == 1 && std::ranges::max(taps) < target_layers - 1) {
      for (int& tap : taps) ++tap;
    }
    return taps;
  }
  return {std::min(2, target_layers - 1), target_layers / 2, std::max(target_layers - 3, 0)};
}

void RequireTargets(const ConfigFields& fields, const std::string& key, int value, int targets) {
  if (value == targets) return;
  fields.Refuse(key, absl::StrCat("is ", value, ", but the model's is ", targets,
                                  ": this head was trained for another model"));
}

}  // namespace

absl::StatusOr<Eagle3Config> ReadEagle3Config(const std::string& folder,
                                              const ModelConfig& target) {
  ASSIGN_OR_RETURN(const ConfigFields fields, ConfigFields::Read(folder + "/config.json"));
  const std::string nested = "transformer_layer_config";
  const ConfigFields layer = fields.Has(nested) ? fields.Object(nested) : fields;
  Eagle3Config config{.shape = ReadLlamaShape(layer)};
  const ModelConfig& shape = config.shape;
  if (shape.num_layers != 1) layer.Refuse("num_hidden_layers", "must be 1 in an EAGLE-3 head");
  RequireTargets(layer, "vocab_size", shape.vocab_size, target.vocab_size);
  if (const std::string key = "target_hidden_size"; fields.Has(key)) {
    RequireTargets(fields, key, fields.Count(key, std::numeric_limits<int>::max()),
                   target.hidden_size);
  } else {
    RequireTargets(layer, "hidden_size", shape.hidden_size, target.hidden_size);
  }
  config.draft_vocab_size = fields.Count("draft_vocab_size", shape.vocab_size, shape.vocab_size);
  config.taps = ReadTaps(fields, target.num_layers);
  const std::string norm = "norm_before_residual";
  config.norm_before_residual = fields.Has(norm) ? fields.Flag(norm) : fields.Has(nested);
  for (const ConfigFields& place : {fields, fields.Object("eagle_config")}) {
    for (const std::string key : {"norm_before_fc", "fc_norm"}) {
      if (place.Flag(key)) place.Refuse(key, "is true, but Baton runs no norm before fc");
    }
  }
  RETURN_IF_ERROR(fields.status());
  return config;
}

}  // namespace baton
