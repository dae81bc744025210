#include <iostream>
#include <string>
#include <variant>
#include <vector>

#include "absl/log/log.h"
#include "base/status.h"
#include "cli/flags.h"
#include "cli/process_options.h"
#include "cli/process_setup.h"
#include "cli/terminal_text.h"

namespace baton {
namespace {

constexpr int kFailure = 1;
constexpr int kBadCommandLine = 2;

absl::Status Run(const TextToPrint& answer) {
  std::cout << answer.text;
  return absl::OkStatus();
}

absl::Status Run(const ServeOptions& options) {
  SetUpProcess("serve", options.process.log_format);
  return RunServe(options);
}

absl::Status Run(const RouterCommand& command) {
  RETURN_IF_ERROR(SetUpRole("router", command.process));
  return RunRouter(command);
}

absl::Status Run(const NodeCommand& command) {
  RETURN_IF_ERROR(SetUpRole(command.LogName(), command.process));
  return RunNode(command);
}

absl::Status Run(const RankCommand& command) {
  RETURN_IF_ERROR(
      SetUpRole(absl::StrCat(command.node_name, " rank ", command.rank), command.process));
  return RunRank();
}

absl::Status Run(const ChatOptions& options) {
  SetUpProcess("chat");
  return RunChat(options);
}

absl::Status Run(const StatusOptions& options) {
  SetUpProcess("status");
  return RunStatus(options);
}

absl::Status Run(const bench::Options& options) {
  SetUpProcess("bench");
  return RunBench(options);
}

int Main(const std::vector<std::string>& arguments) {
  const absl::StatusOr<Invocation> invocation = ParseCommandLine(arguments);
  if (!invocation.ok()) {
    std::cerr << "baton: " << WithoutControls(invocation.status().message()) << " (see --help)\n";
    return kBadCommandLine;
  }
  const absl::Status status =
      std::visit([](const auto& chosen) { return Run(chosen); }, *invocation);
  if (status.ok()) return 0;
  LOG(ERROR) << status.message();
  return kFailure;
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) { return baton::Main({argv + 1, argv + argc}); }
