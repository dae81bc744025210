// The quantization_config of config.json.
#pragma once

#include "checkpoint/config_fields.h"

namespace baton {

// Whether the checkpoint has FP8 weights. Refuses, in `fields`, every other quantization and every
// kind of scale but one for a tensor or for each output channel. Which matrices are FP8 is left to
// their types, and activation scales are always per token, so the rest of it is not read.
bool ReadQuantizationConfig(const ConfigFields& fields);

}  // namespace baton
