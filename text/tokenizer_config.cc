#include "text/tokenizer_config.h"

#include <cstdint>

#include "absl/strings/numbers.h"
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

absl::Status TakeAddedTokens(const nlohmann::json& by_id, TokenizerConfig& config) {
  for (const auto& [key, token] : by_id.items()) {
    uint32_t id = 0;
    if (!absl::SimpleAtoi(key, &id) || !Member(token, "content").is_string()) {
      return absl::InvalidArgumentError("added_tokens_decoder must map ids to tokens with content");
    }
    config.added_tokens.emplace_back(token)["id"] = id;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TokenizerConfig> ReadTokenizerConfig(const std::filesystem::path& folder) {
  TokenizerConfig config;
  for (const char* name : {kTokenizerConfigFile, "special_tokens_map.json"}) {
    if (!FileExists(folder / name)) continue;
    ASSIGN_OR_RETURN(const nlohmann::json file, ReadJsonFile(folder / name));
    TakeSpecialTokens(file, config);
    if (const auto added = file.find("added_tokens_decoder"); added != file.end()) {
      RETURN_IF_ERROR(Annotate(TakeAddedTokens(*added, config), (folder / name).string()));
      break;
    }
  }
  return config;
}

}  // namespace baton
