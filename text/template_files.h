// Finds a checkpoint's chat templates.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace baton {

struct TemplateFile {
  std::string origin;  // A path or a flag, for errors.
  std::string source;
};

struct TemplateFiles {
  std::optional<TemplateFile> plain;
  std::optional<TemplateFile> with_tools;
};

// The first of these that exists is `plain`:
//   1. `flag`, unless it is empty: a file, or else a template's text.
//   2. chat_template.jinja
//   3. additional_chat_templates/default.jinja
//   4. `chat_template` in chat_template.json
//   5. `chat_template` in tokenizer_config.json
// The last two may also hold named templates, as a list or an object: "default" and "tool_use".
// Unless there is a flag, additional_chat_templates/tool_use.jinja is `with_tools`.
absl::StatusOr<TemplateFiles> FindTemplateFiles(const std::filesystem::path& folder,
                                                std::string_view flag);

}  // namespace baton
