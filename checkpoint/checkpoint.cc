#include "checkpoint/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "checkpoint/digest.h"
#include "checkpoint/local_folder.h"

namespace baton {
namespace {

// Leaving out one of these tensors would give wrong tokens and no error.
absl::Status CheckNoneLeftOut(const Weights& weights, const ModelConfig& config,
                              const std::string& folder) {
  const auto refuse = [&](const std::string& tensor, std::string_view field) {
    if (!weights.Has(tensor)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        folder, "/config.json: ", field, " does not fit the weights, which have ", tensor));
  };
  const std::string attention = "model.layers.0.self_attn.";
  if (!config.qkv_bias) RETURN_IF_ERROR(refuse(attention + "q_proj.bias", "architectures"));
  if (!config.qk_norm) RETURN_IF_ERROR(refuse(attention + "q_norm.weight", "architectures"));
  return refuse(absl::StrCat("model.layers.", config.num_layers, ".input_layernorm.weight"),
                "num_hidden_layers");
}

// transformers 4 and vLLM drop a stored head that differs from the embedding, and 5 uses it.
absl::Status CheckTie(const Weights& weights, const ModelConfig& config,
                      const std::string& folder) {
  const std::string names[] = {"model.embed_tokens.weight", "lm_head.weight"};
  const auto comparable = [&](const std::string& name) {
    return weights.Has(name) && !weights.IsFp8(name);
  };
  if (!config.tied_embeddings || !std::ranges::all_of(names, comparable)) return absl::OkStatus();
  const WeightShape shape = {config.vocab_size, config.hidden_size};
  ASSIGN_OR_RETURN(const WeightArray embedding, weights.Read(names[0], shape));
  ASSIGN_OR_RETURN(const WeightArray head, weights.Read(names[1], shape));
  if (std::memcmp(embedding.data(), head.data(), head.values.size_bytes()) == 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(folder,
                   "/config.json: tie_word_embeddings is true, but lm_head.weight differs from the "
                   "embedding: set it to false to use that head, or save the weights without it"));
}

// The same for a copy that went through Windows. No JSON string holds a bare carriage return.
std::string JsonDigest(std::string_view text) {
  return HexDigest(absl::StrReplaceAll(absl::StripPrefix(text, "\uFEFF"), {{"\r", ""}}));
}

}  // namespace

absl::StatusOr<Checkpoint> Checkpoint::Open(const CheckpointSpec& spec) {
  Checkpoint checkpoint;
  ASSIGN_OR_RETURN(checkpoint.files_, ModelFiles::Open(spec));
  ASSIGN_OR_RETURN(checkpoint.config_, ReadModelConfig(checkpoint.folder()));

  const std::string tokenizer_path = checkpoint.folder() + "/tokenizer.json";
  if (!spec.dummy_weights || FileExists(tokenizer_path)) {
    RETURN_IF_ERROR(RequireFile(checkpoint.folder(), "tokenizer.json"));
    ASSIGN_OR_RETURN(const MappedFile tokenizer, MappedFile::Open(tokenizer_path));
    checkpoint.tokenizer_digest_ = JsonDigest(tokenizer.bytes());
  }
  return checkpoint;
}

absl::StatusOr<bool> Checkpoint::SharesVocabulary(const Checkpoint& other) const {
  if (!has_tokenizer() || !other.has_tokenizer() || tokenizer_digest_ == other.tokenizer_digest_) {
    return true;
  }
  const nlohmann::json::json_pointer vocab("/model/vocab");
  ASSIGN_OR_RETURN(const nlohmann::json ours, ReadJsonFile(folder() + "/tokenizer.json"));
  ASSIGN_OR_RETURN(const nlohmann::json theirs, ReadJsonFile(other.folder() + "/tokenizer.json"));
  return ours.contains(vocab) && theirs.contains(vocab) && ours[vocab] == theirs[vocab];
}

absl::StatusOr<std::unique_ptr<Weights>> Checkpoint::OpenWeights() const {
  auto weights = files_.OpenWeights();
  if (!weights.ok()) return weights;
  RETURN_IF_ERROR(CheckNoneLeftOut(**weights, config_, folder()));
  RETURN_IF_ERROR(CheckTie(**weights, config_, folder()));
  return weights;
}

}  // namespace baton
