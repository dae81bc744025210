// The parts of tokenizer_config.json that Baton uses.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace baton {

inline constexpr char kTokenizerConfigFile[] = "tokenizer_config.json";

struct TokenizerConfig {
  // Such as "bos_token" to "<s>".
  std::map<std::string, std::string> special_tokens;
};

// A folder without the file has the empty config.
absl::StatusOr<TokenizerConfig> ReadTokenizerConfig(const std::filesystem::path& folder);

}  // namespace baton
