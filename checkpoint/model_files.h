// The files of a model or a draft head, from a folder or from the Hugging Face hub.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "checkpoint/hub/snapshot.h"
#include "checkpoint/weights.h"

namespace baton {

struct CheckpointSpec {
  std::string model;     // A folder if one exists there, or else a hub name.
  std::string revision;  // A branch, tag or commit on the hub. Empty means "main".
  bool dummy_weights = false;
};

// A copyable value. Any number of threads and processes may open one model at once.
class ModelFiles {
 public:
  // Downloads only the small files: configs, tokenizer and chat template.
  static absl::StatusOr<ModelFiles> Open(const CheckpointSpec& spec);

  // Holds the small files, and after OpenWeights() the weights.
  const std::string& folder() const { return folder_; }
  bool dummy_weights() const { return dummy_weights_; }

  // Downloads the weights if the cache lacks them.
  absl::StatusOr<std::unique_ptr<Weights>> OpenWeights() const;

 private:
  std::string folder_;
  std::optional<HubSnapshot> snapshot_;  // None for a folder.
  bool dummy_weights_ = false;
};

}  // namespace baton
