// The command line.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/bench.h"
#include "cli/chat.h"
#include "cli/roles.h"
#include "cli/serve.h"
#include "cli/status.h"

namespace baton {

// The answer to --help or --version.
struct TextToPrint {
  std::string text;
};

using Invocation = std::variant<TextToPrint, ServeOptions, RouterCommand, NodeCommand, RankCommand,
                                ChatOptions, StatusOptions, bench::Options>;

// `arguments` are those after the program's name. A flag that is given twice takes its last value.
// An error names the flag. Reads the file of --config, and the environment's API keys.
absl::StatusOr<Invocation> ParseCommandLine(const std::vector<std::string>& arguments);

}  // namespace baton
