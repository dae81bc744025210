#include "router/served_model.h"

#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "base/status.h"
#include "router/field_error.h"
#include "text/utf8.h"

namespace baton {
namespace {

// About twice what prose has.
constexpr size_t kAmpleBytesPerToken = 8;

absl::Status LoadChat(const Checkpoint& checkpoint, const ServingOptions& options,
                      ServedModel& model) {
  if (checkpoint.has_tokenizer() || !options.chat_template.empty()) {
    ASSIGN_OR_RETURN(model.chat_template,
                     ChatTemplate::Load(checkpoint.folder(), options.chat_template));
  } else {
    model.chat_template = ChatTemplate::ChatMl();
  }
  ASSIGN_OR_RETURN(
      model.reply_format,
      ChooseReplyFormat(model.chat_template, options.tool_call_parser, options.reasoning_parser));
  if (model.chat_template) LOG(INFO) << "Formats of chat replies: " << ToString(model.reply_format);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ServedModel> ServedModel::Load(const ServingOptions& options) {
  const CheckpointSpec& spec = options.checkpoint;
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(spec));
  const ModelConfig& config = checkpoint.config();
  ASSIGN_OR_RETURN(Tokenizer tokenizer, checkpoint.has_tokenizer()
                                            ? Tokenizer::Load(checkpoint.folder())
                                            : Tokenizer::Synthetic(config.vocab_size));
  ServedModel model{
      .name = options.served_model_name.empty() ? spec.model : options.served_model_name,
      .root = spec.model,
      .architecture = config.architecture,
      .version = options.version,
      .vocab_size = config.vocab_size,
      .eos_token_ids = config.eos_token_ids,
      .tokenizer = std::move(tokenizer)};
  RETURN_IF_ERROR(LoadChat(checkpoint, options, model));
  ASSIGN_OR_RETURN(model.sampling_defaults,
                   ReadSamplingDefaults(options.generation_config, checkpoint.folder()));
  if (const std::string defaults = model.sampling_defaults.ToString(); !defaults.empty()) {
    LOG(INFO) << "Sampling defaults from generation_config.json: " << defaults
              << " (--generation-config vllm turns them off)";
  }
  const std::optional<TokenId> eos = model.tokenizer.eos_token();
  if (eos && *eos < model.vocab_size && !absl::c_linear_search(model.eos_token_ids, *eos)) {
    model.eos_token_ids.push_back(*eos);
  }
  auto& fields = *model.fingerprint.mutable_model();
  fields["protocol"] = kProtocolVersion;
  fields["config"] = checkpoint.ConfigDigest();
  fields["tokenizer"] = checkpoint.TokenizerDigest();
  return model;
}

absl::Status ServedModel::CheckName(std::string_view requested) const {
  if (requested.empty() || requested == name) return absl::OkStatus();
  return FieldError("model", absl::StrCat("this server has only ", name),
                    absl::StatusCode::kNotFound);
}

absl::Status ServedModel::CheckTokens(std::span<const TokenId> ids, std::string_view field) const {
  for (const TokenId id : ids) {
    if (id >= 0 && id < vocab_size) continue;
    return FieldError(field, absl::StrCat("token id ", id, " is outside the vocabulary of ",
                                          vocab_size, " tokens"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TokenId>> ServedModel::Encode(const PromptText& prompt,
                                                         int max_model_len) const {
  // A client that is not far over gets the exact count later, and can cut its prompt by that.
  const int max_tokens = max_model_len > 0 ? 2 * max_model_len : std::numeric_limits<int>::max();
  const auto encode = [&](std::string_view text) {
    return tokenizer.Encode(text, prompt.add_special_tokens, prompt.user_spans, max_tokens);
  };
  // The tokenizer normalizes and splits all of a text before it counts, so a huge one is judged by
  // its start. The cut can add a few tokens, which is nothing beside the margin above.
  std::string_view start = prompt.text.substr(0, kAmpleBytesPerToken * max_tokens);
  if (start.size() < prompt.text.size()) start.remove_suffix(UnfinishedUtf8Suffix(start));
  auto ids = encode(start);
  if (ids.ok() && start.size() < prompt.text.size()) ids = encode(prompt.text);
  if (ids.ok()) return ids;
  if (!absl::IsOutOfRange(ids.status())) return FieldError(prompt.field, ids.status().message());
  return ContextError(
      prompt.field,
      absl::StrCat("more than ", max_tokens,
                   " tokens leave no room in the maximum context length of ", max_model_len));
}

}  // namespace baton
