#include "router/served_model.h"

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "router/field_error.h"

namespace baton {

absl::StatusOr<ServedModel> ServedModel::Load(const CheckpointSpec& spec, const std::string& name) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(spec));
  const ModelConfig& config = checkpoint.config();
  ASSIGN_OR_RETURN(Tokenizer tokenizer, checkpoint.has_tokenizer()
                                            ? Tokenizer::Load(checkpoint.folder())
                                            : Tokenizer::Synthetic(config.vocab_size));
  ServedModel model{.name = name.empty() ? spec.model : name,
                    .root = spec.model,
                    .architecture = config.architecture,
                    .vocab_size = config.vocab_size,
                    .eos_token_ids = config.eos_token_ids,
                    .tokenizer = std::move(tokenizer)};
  if (checkpoint.has_tokenizer()) {
    ASSIGN_OR_RETURN(model.chat_template, ChatTemplate::Load(checkpoint.folder()));
  } else {
    model.chat_template = ChatTemplate::ChatMl();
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

absl::StatusOr<std::vector<TokenId>> ServedModel::EncodePrompt(std::string_view prompt) const {
  auto ids = tokenizer.Encode(prompt, /*add_special_tokens=*/true);
  return ids.ok() ? std::move(ids) : FieldError("prompt", ids.status().message());
}

absl::StatusOr<std::vector<TokenId>> ServedModel::EncodeChat(const v1::Chat& chat) const {
  if (!chat_template) return FieldError("messages", "the model has no chat template");
  if (chat.messages().empty()) return FieldError("messages", "must not be empty");
  std::vector<ChatMessage> messages;
  for (const v1::ChatMessage& message : chat.messages()) {
    if (message.role().empty()) {
      return FieldError(absl::StrCat("messages[", messages.size(), "].role"), "is required");
    }
    messages.push_back({message.role(), message.content()});
  }
  const auto prompt = chat_template->Render({.messages = std::move(messages)});
  if (!prompt.ok()) {
    const std::string_view message = prompt.status().message();
    const size_t colon = message.find(": ");
    return FieldError(message.substr(0, colon), message.substr(colon + 2));
  }
  auto ids = tokenizer.Encode(prompt->text, /*add_special_tokens=*/false, prompt->user_spans);
  return ids.ok() ? std::move(ids) : FieldError("messages", ids.status().message());
}

}  // namespace baton
