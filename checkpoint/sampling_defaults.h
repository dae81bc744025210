// The sampling settings that a model's makers recommend in generation_config.json.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace baton {

// Each applies where a request gives no value of its own, and is in the range that requests have.
struct SamplingDefaults {
  std::optional<float> temperature;
  std::optional<float> top_p;
  std::optional<int> top_k;  // 0 keeps every token.
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<int> max_tokens;  // The file's max_new_tokens. It may be more than fits.

  // For the log, such as "temperature 0.6, top_k 20". Empty if nothing is set.
  std::string ToString() const;
};

// `source` is the value of --generation-config: "auto" for the file in `model_folder`, which may be
// absent, "vllm" for no defaults, or else a folder that has the file. As in vLLM, do_sample is not
// read. An error names the file and the field.
absl::StatusOr<SamplingDefaults> ReadSamplingDefaults(const std::string& source,
                                                      const std::string& model_folder);

}  // namespace baton
