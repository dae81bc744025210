#include "base/files/json_file.h"

#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files/file.h"
#include "base/status.h"

namespace baton {
namespace {

// Copying or printing a value needs stack for each level.
constexpr int kMaxDepth = 100;

// Asked before parsing, because the parser would spend 80 bytes on each opening bracket.
bool NestsTooDeeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth >= 0 && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > kMaxDepth;
}

// The library's message without its error number, and without the text that it quotes.
std::string_view Reason(std::string_view message) {
  message.remove_prefix(message.find(' ') + 1);
  return message.substr(0, message.find("; last read"));
}

}  // namespace

absl::StatusOr<nlohmann::json> ParseJsonObject(std::string_view text, std::string_view source) {
  if (NestsTooDeeply(text)) {
    return absl::InvalidArgumentError(absl::StrCat(source, " is nested too deeply"));
  }
  nlohmann::json value;
  try {
    value = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(source, " is not valid JSON: ", Reason(error.what())));
  }
  if (!value.is_object()) {
    return absl::InvalidArgumentError(absl::StrCat(source, " must hold a JSON object"));
  }
  return value;
}

absl::StatusOr<nlohmann::json> ReadJsonFile(const std::string& path) {
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  absl::StatusOr<nlohmann::json> value = ParseJsonObject(file.bytes(), path);
  if (value.ok() || !absl::StrContains(value.status().message(), "not valid JSON")) return value;
  return absl::InvalidArgumentError(
      absl::StrCat(value.status().message(), ". If the file is cut short, download it again"));
}

}  // namespace baton
