// The parts of tokenizer_config.json that Baton uses.
#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

inline constexpr char kTokenizerConfigFile[] = "tokenizer_config.json";

struct TokenizerConfig {
  // Such as "bos_token" to "<s>".
  std::map<std::string, std::string> special_tokens;
  // From added_tokens_decoder, in the form of tokenizer.json's added_tokens.
  std::vector<nlohmann::json> added_tokens;
};

// As in transformers, special_tokens_map.json overrides a file that is too old to have
// added_tokens_decoder. A folder with neither has the empty config.
absl::StatusOr<TokenizerConfig> ReadTokenizerConfig(const std::filesystem::path& folder);

}  // namespace baton
