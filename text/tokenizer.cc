#include "text/tokenizer.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "text/json_fields.h"
#include "text/stages/byte_level.h"
#include "text/stages/stages.h"
#include "text/stages/tokenizer_json.h"
#include "text/tokenizer_config.h"
#include "text/utf8.h"

namespace baton {
namespace {

// The parts of `spans` that lie in the bytes [begin, end), counted from `begin`. Drops from `spans`
// those that end before it.
std::vector<TextSpan> SpansWithin(size_t begin, size_t end, std::span<const TextSpan>& spans) {
  while (!spans.empty() && spans[0].end <= begin) spans = spans.subspan(1);
  std::vector<TextSpan> within;
  for (const TextSpan& span : spans) {
    if (span.begin >= end) break;
    const TextSpan part = {std::max(span.begin, begin) - begin, std::min(span.end, end) - begin};
    if (part.begin < part.end) within.push_back(part);
  }
  return within;
}

// As in transformers, the config's tokens add to the `listed` ones, and replace those of their ids.
void MergeAddedTokens(std::vector<nlohmann::json> configured, nlohmann::json& listed) {
  std::set<nlohmann::json> ids;
  for (const nlohmann::json& token : configured) ids.insert(Member(token, "id"));
  for (const nlohmann::json& token : listed) {
    if (!ids.contains(Member(token, "id"))) configured.push_back(token);
  }
  listed = std::move(configured);
}

absl::Status TooLong(int max_tokens) {
  return absl::OutOfRangeError(absl::StrCat("the text has more than ", max_tokens, " tokens"));
}

// `text` holds no raw added token.
absl::Status EncodeBetweenRawTokens(const TokenizerStages& stages, std::string_view text,
                                    bool starts_text, std::vector<TextSpan> plain_spans,
                                    int max_tokens, std::vector<TokenId>& ids) {
  const auto encode = [&](std::string_view word) {
    return stages.model.Encode(word, max_tokens, ids) ? absl::OkStatus() : TooLong(max_tokens);
  };
  const std::string normalized = Normalize(stages.normalizer, text, plain_spans);
  for (const auto& segment : stages.normalized_tokens.Split(normalized, plain_spans)) {
    RETURN_IF_ERROR(
        ForEachWord(stages.pre_tokenizer, segment.text, std::exchange(starts_text, false), encode));
    if (segment.token != nullptr) ids.push_back(segment.token->id);
  }
  return absl::OkStatus();
}

}  // namespace

Tokenizer::Tokenizer(TokenizerStages stages)
    : stages_(std::make_shared<TokenizerStages>(std::move(stages))) {}

absl::StatusOr<Tokenizer> Tokenizer::Load(const std::filesystem::path& folder) {
  const std::string path = folder / "tokenizer.json";
  ASSIGN_OR_RETURN(nlohmann::json file, ReadJsonFile(path));
  ASSIGN_OR_RETURN(TokenizerConfig config, ReadTokenizerConfig(folder));
  MergeAddedTokens(std::move(config.added_tokens), file["added_tokens"]);
  ASSIGN_OR_RETURN(TokenizerStages stages, ReadTokenizerJson(file, path));
  stages.named_tokens = std::move(config.special_tokens);
  return Tokenizer(std::move(stages));
}

absl::StatusOr<Tokenizer> Tokenizer::FromJson(std::string_view json, std::string_view source) {
  ASSIGN_OR_RETURN(const nlohmann::json file, ParseJsonObject(json, source));
  ASSIGN_OR_RETURN(TokenizerStages stages, ReadTokenizerJson(file, source));
  return Tokenizer(std::move(stages));
}

Tokenizer Tokenizer::Synthetic(int vocab_size) {
  CHECK_GT(vocab_size, 0);
  constexpr int kBytes = 256;
  TokenizerStages stages;
  for (TokenId id = 0; id < vocab_size; ++id) stages.tokens.push_back({absl::StrCat(" t", id)});

  Bpe::Vocabulary vocabulary;
  for (int byte = 0; byte < kBytes; ++byte) {
    const std::string bytes(1, static_cast<char>(byte));
    std::string spelling;
    AppendByteLevelSpelling(bytes, spelling);
    vocabulary[spelling] = byte % vocab_size;
    if (vocab_size >= kBytes) stages.tokens[byte].bytes = bytes;
  }
  stages.model = Bpe(std::move(vocabulary), {});
  stages.pre_tokenizer = {ByteLevelStep{}};

  TokenId id = kBytes;
  for (const char* special : {"<|im_start|>", "<|im_end|>"}) {
    if (id >= vocab_size) break;
    stages.raw_tokens.Add(special, {.id = id, .control = true});
    stages.added_ids[special] = id;
    stages.tokens[id++] = {.bytes = special, .special = true};
  }
  return Tokenizer(std::move(stages));
}

absl::StatusOr<std::vector<TokenId>> Tokenizer::Encode(std::string_view text,
                                                       bool add_special_tokens,
                                                       std::span<const TextSpan> plain_spans,
                                                       int max_tokens) const {
  if (!IsValidUtf8(text)) return absl::InvalidArgumentError("the text is not valid UTF-8");
  std::vector<TokenId> ids;
  if (add_special_tokens) ids = stages_->prefix;
  const std::vector<TextSpan> spans = SpansWithin(0, text.size(), plain_spans);
  std::span<const TextSpan> later_spans = spans;
  for (const auto& segment : stages_->raw_tokens.Split(text, spans)) {
    const size_t begin = segment.text.data() - text.data();
    RETURN_IF_ERROR(EncodeBetweenRawTokens(
        *stages_, segment.text, /*starts_text=*/begin == 0,
        SpansWithin(begin, begin + segment.text.size(), later_spans), max_tokens, ids));
    if (segment.token != nullptr) ids.push_back(segment.token->id);
  }
  if (add_special_tokens) ids.insert(ids.end(), stages_->suffix.begin(), stages_->suffix.end());
  if (std::ssize(ids) > max_tokens) return TooLong(max_tokens);
  return ids;
}

std::string_view Tokenizer::TokenBytes(TokenId id) const {
  return id >= 0 && id < size() ? stages_->tokens[id].bytes : std::string_view();
}

std::string Tokenizer::FirstTokenBytes(TokenId id) const {
  return stages_->decoder.AtStartOfText(TokenBytes(id));
}

bool Tokenizer::IsSpecial(TokenId id) const {
  return id >= 0 && id < size() && stages_->tokens[id].special;
}

std::optional<TokenId> Tokenizer::FindToken(std::string_view spelling) const {
  for (const Bpe::Vocabulary* ids : {&stages_->added_ids, &stages_->model.vocabulary()}) {
    if (const auto it = ids->find(spelling); it != ids->end()) return it->second;
  }
  return std::nullopt;
}

const std::map<std::string, std::string>& Tokenizer::named_tokens() const {
  return stages_->named_tokens;
}

std::optional<TokenId> Tokenizer::eos_token() const {
  const auto it = named_tokens().find("eos_token");
  return it == named_tokens().end() ? std::nullopt : FindToken(it->second);
}

int Tokenizer::size() const { return stages_->tokens.size(); }

}  // namespace baton
