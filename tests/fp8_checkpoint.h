// Makes an FP8 checkpoint out of a fixture, laid out as the common tools do it.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "base/files/temp_folder.h"

namespace baton {

struct Fp8Recipe {
  std::string fixture;  // One with a single file of weights.
  // Which matrices become FP8, with a scale for each output channel.
  std::function<bool(const std::string& name)> quantizes;
  std::map<std::string, float> scalars;  // Further tensors.
};

absl::Status WriteFp8Checkpoint(const Fp8Recipe& recipe, const TempFolder& folder);

}  // namespace baton
