// Reads Hugging Face's tokenizer.json.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "absl/status/statusor.h"
#include "text/stages/stages.h"

namespace baton {

// Errors name `source` and the section. What Baton lacks is UNIMPLEMENTED. Like transformers, it
// ignores the file's truncation and padding.
absl::StatusOr<TokenizerStages> ReadTokenizerJson(const nlohmann::json& file,
                                                  std::string_view source);

}  // namespace baton
