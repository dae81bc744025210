// An EAGLE-3 head's config.json, as its authors or the speculators library write it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "checkpoint/model_config.h"

namespace baton {

struct Eagle3Config {
  ModelConfig shape;  // One layer. Its vocabulary is the target's.
  int draft_vocab_size = 0;
  std::vector<int> taps;  // The target's layers whose inputs the head reads, in the head's order.
  bool norm_before_residual = false;
};

// Refuses a head that does not fit `target`, with an error that names the file and the field.
absl::StatusOr<Eagle3Config> ReadEagle3Config(const std::string& folder, const ModelConfig& target);

}  // namespace baton
