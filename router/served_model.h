// What the router knows of its model: names, vocabulary and text. Immutable, so any thread may
// read.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/internal/v1/fingerprint.pb.h"
#include "checkpoint/sampling_defaults.h"
#include "proto/fingerprint.h"
#include "router/serving_options.h"
#include "text/chat/reply_format.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace baton {

// A text to tokenize, and the request's field that it came from.
struct PromptText {
  std::string_view field;
  std::string_view text;
  bool add_special_tokens;
  std::span<const TextSpan> user_spans;
};

struct ServedModel {
  // Logs the sampling defaults, and the formats of replies.
  static absl::StatusOr<ServedModel> Load(const ServingOptions& options);

  // NOT_FOUND unless a request's `model` is empty or `name`.
  absl::Status CheckName(std::string_view requested) const;
  absl::Status CheckTokens(std::span<const TokenId> ids, std::string_view field) const;

  // Gives up early on a text that is far longer than `max_model_len`, unless that is 0.
  absl::StatusOr<std::vector<TokenId>> Encode(const PromptText& prompt, int max_model_len) const;

  std::string name;
  std::string root;  // The folder or hub name.
  std::string architecture;
  std::string version;  // The program's.
  int vocab_size = 0;
  std::vector<TokenId> eos_token_ids;  // The config's and the tokenizer's.
  SamplingDefaults sampling_defaults;
  // The fields of a node's fingerprint that the router can know without the weights.
  wire::Fingerprint fingerprint;
  Tokenizer tokenizer;
  std::optional<ChatTemplate> chat_template;
  ReplyFormat reply_format;
};

}  // namespace baton
