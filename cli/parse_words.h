// Runs CLI11 on a command line and its --config file. Like flag_kinds.h, it is for flags.cc alone.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "cli/config_file.h"

namespace baton::flags {

inline std::optional<FlagInfo> Describe(const CLI::Option* option) {
  using enum FlagInfo::Kind;
  if (option == nullptr) return std::nullopt;
  const auto as = [option](FlagInfo::Kind kind) { return FlagInfo{option->get_name(), kind}; };
  if (option->get_positional()) return as(kPositional);
  if (option->get_items_expected_max() == 0) return as(kSwitch);
  if (option->get_trigger_on_parse() || option->get_items_expected_max() > 1) return as(kRepeated);
  if (option->get_type_name().starts_with("JSON")) return as(kJson);
  return as(absl::StrContains(option->get_type_name(), "[,") ? kCommaList : kValue);
}

// CLI11 would quote every word that is left over, and the value of a misspelt flag may be a secret.
inline std::string NameExtras(const CLI::App& app, const std::vector<std::string>& words) {
  std::vector<std::string> unknown;
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (word.starts_with('-') && word != "--") unknown.push_back(word.substr(0, word.find('=')));
  }
  const auto is_key = [](const std::string& word) { return word.starts_with("--api-key"); };
  if (unknown.empty() && std::ranges::any_of(words, is_key)) {
    return "there is an argument too many. For several keys, repeat --api-key";
  }
  if (unknown.empty()) unknown = app.remaining(/*recurse=*/true);
  return "not expected: " + absl::StrJoin(unknown, " ");
}

// vLLM reads `--api-key A B` as two keys. Taken for MODEL, B would reach the hub and the log.
inline absl::Status CheckNoWordFollowsKey(const std::vector<std::string>& words) {
  if (words.empty() || (words[0] != "serve" && words[0] != "router")) return absl::OkStatus();
  for (size_t i = 0; i + 2 < words.size(); ++i) {
    if (words[i] != "--api-key" || words[i + 2].starts_with("-")) continue;
    return absl::InvalidArgumentError(
        "--api-key: takes one key. Repeat the flag for more, and put MODEL before it");
  }
  return absl::OkStatus();
}

// Gives each subcommand --config, and parses. Throws only CLI11's calls for help and the version.
inline absl::Status ParseWords(CLI::App& app, const std::vector<std::string>& arguments) {
  RETURN_IF_ERROR(CheckNoWordFollowsKey(arguments));
  CommandLine line{.words = arguments};
  for (CLI::App* command : app.get_subcommands(nullptr)) {
    command->add_option("--config", "A YAML or JSON file of flags. The command line wins over it")
        ->type_name("FILE")
        ->group("OPTIONS");
    if (arguments.empty() || arguments.front() != command->get_name()) continue;
    const auto find = [command](const std::string& spelling) {
      return Describe(command->get_option_no_throw(spelling));
    };
    ASSIGN_OR_RETURN(line, AddConfigFile(arguments, find));
  }
  try {
    app.parse(std::vector<std::string>(line.words.rbegin(), line.words.rend()));
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ExtrasError&) {
    return absl::InvalidArgumentError(NameExtras(app, line.words));
  } catch (const CLI::ParseError& error) {
    const std::string message(absl::StripPrefix(error.what(), "baton: "));
    const auto origin = line.origins.find(message.substr(0, message.find_first_of(": ")));
    return absl::InvalidArgumentError(
        origin == line.origins.end() ? message : absl::StrCat(origin->second, ": ", message));
  }
  return absl::OkStatus();
}

}  // namespace baton::flags
