#include "checkpoint/model_files.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/files/file.h"
#include "base/status.h"
#include "checkpoint/dummy_weights.h"
#include "checkpoint/hub/names.h"
#include "checkpoint/local_folder.h"
#include "checkpoint/stored_weights.h"

namespace baton {
namespace {

// config.json comes last, so that an interrupted download never passes for a model that has no
// template or no generation config.
constexpr const char* kSmallFiles[] = {
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/default.jinja",
    "additional_chat_templates/tool_use.jinja",
    "tokenizer.json",
    "config.json",
};

absl::StatusOr<HubSnapshot> FetchSmallFiles(const CheckpointSpec& spec) {
  if (FileExists(spec.model)) {
    return absl::InvalidArgumentError(absl::StrCat(
        spec.model, " is a file: give the folder that holds config.json and safetensors weights"));
  }
  const std::string no_folder =
      absl::StrCat("there is no folder \"", absl::Utf8SafeCHexEscape(spec.model), "\"");
  if (!IsHubName(spec.model)) {
    return absl::NotFoundError(no_folder + ", and it is not a hub name (OWNER/NAME)");
  }
  auto snapshot = HubSnapshot::Resolve(HubSettings::FromEnvironment(), spec.model,
                                       spec.revision.empty() ? "main" : spec.revision);
  if (!snapshot.ok()) {
    return absl::Status(snapshot.status().code(),
                        absl::StrCat(no_folder, ", and ", snapshot.status().message()));
  }
  if (!snapshot->Has("config.json")) {
    return absl::NotFoundError(absl::StrCat(
        spec.model, " has no config.json",
        snapshot->hub_status().ok() ? ": Baton reads only checkpoints in transformers' format"
                                    : " in the cache, and ",
        snapshot->hub_status().message()));
  }
  for (const char* file : kSmallFiles) {
    if (snapshot->Has(file)) RETURN_IF_ERROR(snapshot->Fetch(file));
  }
  return snapshot;
}

}  // namespace

absl::StatusOr<ModelFiles> ModelFiles::Open(const CheckpointSpec& spec) {
  ModelFiles files;
  files.dummy_weights_ = spec.dummy_weights;
  if (std::error_code error; !std::filesystem::is_directory(spec.model, error)) {
    ASSIGN_OR_RETURN(files.snapshot_, FetchSmallFiles(spec));
    files.folder_ = files.snapshot_->folder();
  } else {
    ASSIGN_OR_RETURN(files.folder_, FindModelFolder(spec.model, spec.revision));
    for (const char* file : kSmallFiles) {
      RETURN_IF_ERROR(CheckNotBrokenLink(absl::StrCat(files.folder_, "/", file)));
    }
    RETURN_IF_ERROR(RequireFile(files.folder_, "config.json"));
  }
  return files;
}

absl::StatusOr<std::unique_ptr<Weights>> ModelFiles::OpenWeights() const {
  if (dummy_weights_) return NewDummyWeights();
  auto weights = OpenStoredWeights(folder_, [this](const std::string& file) {
    if (!snapshot_) return CheckNotBrokenLink(absl::StrCat(folder_, "/", file));
    return snapshot_->Has(file) ? snapshot_->Fetch(file) : absl::OkStatus();
  });
  if (absl::IsNotFound(weights.status()) && snapshot_ && !snapshot_->hub_status().ok()) {
    return Annotate(weights.status(), snapshot_->hub_status().message());
  }
  return weights;
}

}  // namespace baton
