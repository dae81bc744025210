#include "text/template_files.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "text/json_fields.h"
#include "text/tokenizer_config.h"

namespace baton {
namespace {

absl::StatusOr<std::optional<TemplateFile>> ReadIfPresent(const std::string& path) {
  if (!FileExists(path)) return std::nullopt;
  ASSIGN_OR_RETURN(std::string source, ReadFile(path));
  return TemplateFile{path, std::move(source)};
}

absl::StatusOr<TemplateFile> FromFlag(const std::string& flag) {
  // Without a tag it could only be a mistyped path, which must not become every prompt.
  if (!FileExists(flag) && (absl::StrContains(flag, "{{") || absl::StrContains(flag, "{%"))) {
    return TemplateFile{"--chat-template", flag};
  }
  ASSIGN_OR_RETURN(std::optional<TemplateFile> file, ReadIfPresent(flag));
  if (file) return *std::move(file);
  return absl::NotFoundError(
      absl::StrCat("--chat-template: ", flag, " is neither a file nor a template's text"));
}

std::optional<TemplateFile> Named(const nlohmann::json& templates, std::string_view name,
                                  const std::string& path) {
  const nlohmann::json* source = &Member(templates, name);
  for (const nlohmann::json& entry : templates) {
    if (TextOf(Member(entry, "name")) == name) source = &Member(entry, "template");
  }
  if (!source->is_string()) return std::nullopt;
  return TemplateFile{absl::StrCat(path, " (", name, ")"), source->get<std::string>()};
}

absl::StatusOr<TemplateFiles> FromJsonFile(const std::string& path) {
  if (!FileExists(path)) return TemplateFiles();
  ASSIGN_OR_RETURN(const nlohmann::json file, ReadJsonFile(path));
  const nlohmann::json& field = Member(file, "chat_template");
  if (field.is_null()) return TemplateFiles();
  if (field.is_string()) return TemplateFiles{TemplateFile{path, field.get<std::string>()}};
  TemplateFiles files = {Named(field, "default", path), Named(field, "tool_use", path)};
  if (files.plain) return files;
  return absl::InvalidArgumentError(absl::StrCat(
      path, ": chat_template must be a string, or a list with a template named \"default\"; ",
      "or pass --chat-template"));
}

absl::StatusOr<TemplateFiles> FirstInFolder(const std::filesystem::path& folder) {
  for (const char* name : {"chat_template.jinja", "additional_chat_templates/default.jinja"}) {
    ASSIGN_OR_RETURN(std::optional<TemplateFile> file, ReadIfPresent(folder / name));
    if (file) return TemplateFiles{std::move(file)};
  }
  ASSIGN_OR_RETURN(TemplateFiles files, FromJsonFile(folder / "chat_template.json"));
  if (files.plain) return files;
  return FromJsonFile(folder / kTokenizerConfigFile);
}

}  // namespace

absl::StatusOr<TemplateFiles> FindTemplateFiles(const std::filesystem::path& folder,
                                                std::string_view flag) {
  if (!flag.empty()) {
    ASSIGN_OR_RETURN(TemplateFile file, FromFlag(std::string(flag)));
    return TemplateFiles{std::move(file)};
  }
  ASSIGN_OR_RETURN(TemplateFiles files, FirstInFolder(folder));
  ASSIGN_OR_RETURN(std::optional<TemplateFile> with_tools,
                   ReadIfPresent(folder / "additional_chat_templates/tool_use.jinja"));
  if (with_tools) files.with_tools = std::move(with_tools);
  return files;
}

}  // namespace baton
