#include "cli/config_file.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files/small_file.h"
#include "base/status.h"
#include "cli/yaml.h"

namespace baton {
namespace {

using Words = std::vector<std::string>;
using enum FlagInfo::Kind;

// What the command line itself holds.
struct Given {
  std::set<std::string> flags;
  Words config_paths;
  bool positional = false;
  bool end_mark = false;  // "--"
};

Given Scan(const Words& words, const FindFlag& find) {
  Given given;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (given.end_mark || !word.starts_with('-')) {
      given.positional = true;
      continue;
    }
    given.end_mark = word == "--";
    const size_t equals = word.find('=');
    const std::optional<FlagInfo> flag = find(word.substr(0, equals));
    if (!flag.has_value()) continue;
    given.flags.insert(flag->name);
    std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
    if (flag->kind != kSwitch && value.empty() && i + 1 < words.size()) value = words[++i];
    if (flag->name == "--config") given.config_paths.push_back(std::move(value));
  }
  return given;
}

absl::StatusOr<Words> SwitchWords(const std::string& name, const YamlValue& value,
                                  const FindFlag& find) {
  const std::string text = absl::AsciiStrToLower(value.text);
  if (text == "true" || text == "yes" || text == "on") return Words{"--" + name};
  if (text != "false" && text != "no" && text != "off") {
    return absl::InvalidArgumentError("must be true or false");
  }
  const std::string opposite = name.starts_with("no-") ? "--" + name.substr(3) : "--no-" + name;
  return find(opposite).has_value() ? Words{opposite} : Words{};
}

// One for each time that the flag is to be given.
absl::StatusOr<Words> ValuesOf(const FlagInfo& flag, const YamlValue& value) {
  if (value.is_scalar()) return Words{value.text};
  if (flag.kind == kJson) return Words{ToJson(value)};
  const bool takes_list = flag.kind == kRepeated || flag.kind == kCommaList;
  if (value.kind != YamlValue::Kind::kList || (!takes_list && value.items.size() != 1) ||
      !std::ranges::all_of(value.items, &YamlValue::is_scalar)) {
    return absl::InvalidArgumentError(takes_list ? "takes a value or a list of values"
                                                 : "takes a single value");
  }
  if (value.items.empty()) return absl::InvalidArgumentError("is an empty list: leave it out");
  Words values(value.items.size());
  std::ranges::transform(value.items, values.begin(), &YamlValue::text);
  return flag.kind == kCommaList ? Words{absl::StrJoin(values, ",")} : values;
}

absl::StatusOr<Words> WordsOf(const std::string& name, const FlagInfo& flag, const YamlValue& value,
                              const FindFlag& find) {
  // Skipping it would turn a template's missing secret into a server without a key.
  if (value.kind == YamlValue::Kind::kNull) return absl::InvalidArgumentError("has no value");
  if (flag.kind == kSwitch) return SwitchWords(name, value, find);
  ASSIGN_OR_RETURN(Words values, ValuesOf(flag, value));
  if (flag.kind == kPositional) return values;
  Words words;
  for (const std::string& each : values) words.insert(words.end(), {"--" + name, each});
  return words;
}

absl::StatusOr<YamlValue> ReadSettings(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  RETURN_IF_ERROR(Annotate(text.status(), "--config"));
  absl::StatusOr<YamlValue> settings = ParseYaml(*text);
  if (!settings.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(path, ":", settings.status().message()));
  }
  if (settings->is_scalar() || settings->kind == YamlValue::Kind::kList) {
    return absl::InvalidArgumentError(path + ": expected lines of the form 'name: value'");
  }
  return settings;
}

}  // namespace

absl::StatusOr<CommandLine> AddConfigFile(const Words& words, const FindFlag& find) {
  const Given given = Scan(words, find);
  CommandLine line{.words = words};
  if (given.config_paths.empty()) return line;
  if (given.config_paths.size() > 1) return absl::InvalidArgumentError("--config is given twice");
  const std::string& path = given.config_paths.front();
  ASSIGN_OR_RETURN(const YamlValue settings, ReadSettings(path));

  std::set<std::string> seen;
  for (const YamlValue& setting : settings.items) {
    const std::string origin = absl::StrCat(path, ":", setting.line);
    const auto refuse = [&](std::string_view why) {
      return absl::InvalidArgumentError(absl::StrCat(origin, ": '", setting.key, "' ", why));
    };
    const std::string name = absl::StrReplaceAll(setting.key, {{"_", "-"}});
    if (name.starts_with('-')) return refuse("must be written without the dashes in front");
    std::optional<FlagInfo> flag = find("--" + name);
    if (!flag.has_value() && !name.empty()) flag = find(absl::AsciiStrToUpper(name));
    if (!flag.has_value()) return refuse(absl::StrCat("is not a flag of `baton ", words[0], "`"));
    if (flag->name == "--config" || flag->name == "--help") return refuse("cannot be in a file");
    if (!seen.insert(flag->name).second) return refuse("is set twice");
    const absl::StatusOr<Words> added = WordsOf(name, *flag, setting, find);
    if (!added.ok()) return refuse(added.status().message());

    const bool positional = flag->kind == kPositional;
    if (positional ? given.positional : given.flags.contains(flag->name)) continue;
    line.origins[flag->name] = origin;
    if (positional && !given.end_mark) line.words.emplace_back("--");
    line.words.insert(positional ? line.words.end() : line.words.begin() + 1, added->begin(),
                      added->end());
  }
  return line;
}

}  // namespace baton
