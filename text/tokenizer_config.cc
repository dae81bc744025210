#include "text/tokenizer_config.h"

#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "text/json_fields.h"

namespace baton {
namespace {

void TakeSpecialTokens(const nlohmann::json& file, TokenizerConfig& config) {
  for (const auto& [name, value] : file.items()) {
    const nlohmann::json& token = value.is_object() ? Member(value, "content") : value;
    if (name.ends_with("_token") && token.is_string()) config.special_tokens[name] = TextOf(token);
  }
}

}  // namespace

absl::StatusOr<TokenizerConfig> ReadTokenizerConfig(const std::filesystem::path& folder) {
  TokenizerConfig config;
  for (const char* name : {kTokenizerConfigFile, "special_tokens_map.json"}) {
    if (!FileExists(folder / name)) continue;
    ASSIGN_OR_RETURN(const nlohmann::json file, ReadJsonFile(folder / name));
    TakeSpecialTokens(file, config);
    if (file.contains("added_tokens_decoder")) break;
  }
  return config;
}

}  // namespace baton
