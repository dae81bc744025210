#include "text/tokenizer_config.h"

#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "text/json_fields.h"

namespace baton {

absl::StatusOr<TokenizerConfig> ReadTokenizerConfig(const std::filesystem::path& folder) {
  const std::string path = folder / kTokenizerConfigFile;
  TokenizerConfig config;
  if (!FileExists(path)) return config;
  ASSIGN_OR_RETURN(const nlohmann::json file, ReadJsonFile(path));
  for (const auto& [name, value] : file.items()) {
    const nlohmann::json& token = value.is_object() ? Member(value, "content") : value;
    if (name.ends_with("_token") && token.is_string()) config.special_tokens[name] = TextOf(token);
  }
  return config;
}

}  // namespace baton
