#include "checkpoint/local_folder.h"

#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/files/file.h"
#include "checkpoint/hub/names.h"

namespace baton {
namespace {

namespace fs = std::filesystem;

// What a folder may have in place of a file that Baton needs.
struct StandIn {
  std::string_view missing;
  std::string_view name_end;
  std::string_view remedy;
};

constexpr std::string_view kSaveTokenizer =
    "write it with transformers: AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)";

constexpr StandIn kStandIns[] = {
    {"config.json", "adapter_config.json",
     "this is a LoRA adapter, so merge it into its base model"},
    {"config.json", ".gguf", "Baton does not read GGUF, so get the model's safetensors release"},
    {"config.json", "params.json", "get the model's release in transformers' format"},
    {"tokenizer.json", "tokenizer.model", kSaveTokenizer},
    {"tokenizer.json", "tekken.json", kSaveTokenizer},
    {"tokenizer.json", "vocab.json", kSaveTokenizer},
};

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    names.push_back(it->path().filename());
  }
  return names;
}

absl::StatusOr<std::string> FindSnapshot(const std::string& folder, const std::string& revision) {
  const std::string wanted = revision.empty() ? "main" : revision;
  std::string commit = wanted;
  if (IsInnerPath(wanted)) commit = ReadFile(folder + "/refs/" + wanted).value_or(wanted);
  absl::StripAsciiWhitespace(&commit);
  std::vector<std::string> commits = NamesIn(folder + "/snapshots");
  std::erase_if(commits, [](const std::string& name) { return !IsHex(name, 40); });
  // A download by commit leaves no ref.
  if (revision.empty() && commit == wanted && commits.size() == 1) commit = commits[0];
  for (const std::string& present : commits) {
    if (present == commit) return absl::StrCat(folder, "/snapshots/", commit);
  }
  return absl::NotFoundError(absl::StrCat(folder, " has no snapshot of the revision \"",
                                          absl::CHexEscape(wanted),
                                          "\": give one of the folders in its snapshots/"));
}

}  // namespace

absl::StatusOr<std::string> FindModelFolder(const std::string& folder,
                                            const std::string& revision) {
  if (std::error_code error;
      !FileExists(folder + "/config.json") && fs::is_directory(folder + "/snapshots", error)) {
    return FindSnapshot(folder, revision);
  }
  if (revision.empty() || revision == "main") return folder;
  return absl::InvalidArgumentError(
      absl::StrCat("--revision is for hub models, but ", folder, " is a folder"));
}

absl::Status CheckNotBrokenLink(const std::string& path) {
  if (std::error_code error; !fs::is_symlink(path, error) || FileExists(path))
    return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat(path,
                   " is a broken link: copy the folder again with `cp -rL`, or in a container "
                   "mount the whole models--* folder"));
}

absl::Status RequireFile(const std::string& folder, const std::string& file) {
  const std::string path = absl::StrCat(folder, "/", file);
  if (FileExists(path)) return absl::OkStatus();
  const std::vector<std::string> names = NamesIn(folder);
  for (const StandIn& stand_in : kStandIns) {
    for (const std::string& name : names) {
      if (stand_in.missing != file || !name.ends_with(stand_in.name_end)) continue;
      return absl::NotFoundError(absl::StrCat(path, " is missing, and the folder has ",
                                              absl::Utf8SafeCHexEscape(name), ": ",
                                              stand_in.remedy));
    }
  }
  return MappedFile::Open(path).status();
}

}  // namespace baton
