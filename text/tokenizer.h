// Text to token ids as Hugging Face's `tokenizers` gives them, and ids back to bytes.
//
// Supports BPE, byte-level or in SentencePiece's style. Immutable and thread-safe; copies are cheap
// and share the tables.
#pragma once

#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/types.h"
#include "text/text_span.h"

namespace baton {

struct TokenizerStages;

class Tokenizer {
 public:
  // Reads the folder's tokenizer.json, and tokenizer_config.json if it has one. NOT_FOUND means
  // that there is no tokenizer.json. A feature that Baton lacks is refused by name.
  static absl::StatusOr<Tokenizer> Load(const std::filesystem::path& folder);

  // From the content of a tokenizer.json. Errors begin with `source`.
  static absl::StatusOr<Tokenizer> FromJson(std::string_view json, std::string_view source);

  // For a model that comes without a tokenizer. Ids 0 to 255 are the bytes, the next two are the
  // special tokens <|im_start|> and <|im_end|>, and each later id N reads " tN". With fewer than
  // 256 ids, a byte becomes its remainder by `vocab_size` and every id reads " tN".
  static Tokenizer Synthetic(int vocab_size);

  // Special tokens that are spelled out in `text` become their ids, unless they overlap one of
  // `plain_spans`, which hold what users wrote and are in order and apart. So it is for added
  // tokens spelled <|...|> or <｜...｜> and for <tool_response> tags, which mark turns although
  // some files do not call them special. The spans change nothing else: a token may reach across
  // their ends, and Qwen's <think> counts anywhere.
  //
  // `add_special_tokens` adds those that the tokenizer puts around a prompt, such as BOS: pass
  // false for a rendered chat template, which writes its own. INVALID_ARGUMENT if `text` is not
  // UTF-8, and OUT_OF_RANGE as soon as there must be more than `max_tokens`.
  absl::StatusOr<std::vector<TokenId>> Encode(
      std::string_view text, bool add_special_tokens, std::span<const TextSpan> plain_spans = {},
      int max_tokens = std::numeric_limits<int>::max()) const;

  // The bytes that a token adds to a text, which may be part of a character: " the" for "Ġthe" or
  // "▁the", a line feed for "<0x0A>", and a special token's spelling. Several ids may have the same
  // bytes. Empty for an id that the tokenizer does not have: embedding tables are often padded.
  std::string_view TokenBytes(TokenId id) const;

  // The same for the first token of a text, where SentencePiece's style drops a space.
  std::string FirstTokenBytes(TokenId id) const;

  bool IsSpecial(TokenId id) const;

  // The one token that tokenizer.json spells so, such as "</think>".
  std::optional<TokenId> FindToken(std::string_view spelling) const;

  // One more than the highest id.
  int size() const;

  // The special tokens that tokenizer_config.json names, such as "bos_token" to "<s>".
  const std::map<std::string, std::string>& named_tokens() const;

  // The id of its `eos_token`, if it names one.
  std::optional<TokenId> eos_token() const;

 private:
  explicit Tokenizer(TokenizerStages stages);

  std::shared_ptr<const TokenizerStages> stages_;
};

}  // namespace baton
