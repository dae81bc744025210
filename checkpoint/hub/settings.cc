#include "checkpoint/hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "absl/strings/ascii.h"
#include "base/files/file.h"
#include "base/http/certificates.h"

namespace baton {
namespace {

// The first of `names` that is set and not empty.
std::string Variable(std::initializer_list<const char*> names, std::string fallback = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != 0) return value;
  }
  return fallback;
}

std::string Home() {
  if (std::string home = Variable({"HOME"}); !home.empty()) return home;
  passwd entry = {};
  passwd* found = nullptr;
  char strings[4096];
  getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
  return found != nullptr ? found->pw_dir : ".";
}

std::string PathVariable(std::initializer_list<const char*> names, const std::string& fallback) {
  const std::string path = Variable(names, fallback);
  return path.starts_with("~/") ? Home() + path.substr(1) : path;
}

std::string Token(const std::string& hf_home) {
  std::string text = Variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (text.empty())
    text = ReadFile(PathVariable({"HF_TOKEN_PATH"}, hf_home + "/token")).value_or("");
  // One line, because it becomes a header.
  const std::string_view token = absl::StripLeadingAsciiWhitespace(text);
  return std::string(token.substr(0, token.find_first_of(" \t\r\n")));
}

}  // namespace

HubSettings HubSettings::FromEnvironment() {
  const std::string hf_home =
      PathVariable({"HF_HOME"}, PathVariable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  std::string endpoint = Variable({"HF_ENDPOINT"}, "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const std::string offline = absl::AsciiStrToLower(Variable({"HF_HUB_OFFLINE"}));
  const Certificates certificates = Certificates::FromEnvironment();
  return {
      .endpoint = endpoint,
      .cache = PathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hf_home + "/hub"),
      .token = Token(hf_home),
      .offline = offline == "1" || offline == "true" || offline == "yes" || offline == "on",
      .ca_file = certificates.file,
      .ca_folder = certificates.folder,
  };
}

}  // namespace baton
