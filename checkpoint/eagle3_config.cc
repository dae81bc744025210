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
  const ConfigFields place = fields.Has(key) ? fields : fields.Object("eagle_config");
  if (place.Has(key)) return place.Integers(key, 0, target_layers - 1);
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
  config.norm_before_residual = fields.Flag("norm_before_residual");
  RETURN_IF_ERROR(fields.status());
  return config;
}

}  // namespace baton
