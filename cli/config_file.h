// --config FILE. The file's settings become words of the command line, so that both pass the same
// checks and every flag, present or future, can come from it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

struct FlagInfo {
  enum class Kind : uint8_t { kSwitch, kValue, kJson, kCommaList, kRepeated, kPositional };

  std::string name;  // The same for all of its spellings, and as its errors begin.
  Kind kind = Kind::kValue;
};

// Knows one subcommand's flags by any spelling: "--port", "--no-ignore-eos" or "MODEL".
using FindFlag = std::function<std::optional<FlagInfo>(const std::string& spelling)>;

struct CommandLine {
  std::vector<std::string> words;
  std::map<std::string, std::string> origins;  // "FILE:LINE" of each flag that came from the file.
};

// `words` begin with the subcommand. If they have --config, adds those of the file's settings that
// they do not give themselves. An error names the file, the line and the key, but no value.
absl::StatusOr<CommandLine> AddConfigFile(const std::vector<std::string>& words,
                                          const FindFlag& find);

}  // namespace baton
