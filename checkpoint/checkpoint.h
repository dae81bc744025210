// A whole model: its config, its tokenizer and its weights.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/model_config.h"
#include "checkpoint/model_files.h"
#include "checkpoint/weights.h"

namespace baton {

// A copyable value. Any number of threads and processes may open one model at once.
class Checkpoint {
 public:
  // Downloads only the small files: configs, tokenizer and chat template.
  static absl::StatusOr<Checkpoint> Open(const CheckpointSpec& spec);

  const ModelConfig& config() const { return config_; }
  // Holds the small files, and after OpenWeights() the weights.
  const std::string& folder() const { return files_.folder(); }
  bool dummy_weights() const { return files_.dummy_weights(); }
  // Whether folder() has tokenizer.json. False only with dummy weights.
  bool has_tokenizer() const { return !tokenizer_digest_.empty(); }

  // Short hex strings. The config's is over the parsed values, so spelling does not change it. The
  // tokenizer's is over tokenizer.json without any byte order mark or carriage return, or "none".
  std::string ConfigDigest() const { return config_.Digest(); }
  std::string TokenizerDigest() const { return has_tokenizer() ? tokenizer_digest_ : "none"; }

  // Whether both tokenizers give each ordinary token the same id, or one of them is missing.
  absl::StatusOr<bool> SharesVocabulary(const Checkpoint& other) const;

  // Downloads the weights if the cache lacks them.
  absl::StatusOr<std::unique_ptr<Weights>> OpenWeights() const;

 private:
  Checkpoint() = default;

  ModelFiles files_;
  ModelConfig config_;
  std::string tokenizer_digest_;
};

}  // namespace baton
