#include "tests/harness/server.h"

#include <algorithm>
#include <csignal>
#include <optional>
#include <set>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "tests/harness/http_client.h"

namespace baton {
namespace {

struct Series {
  std::string_view name;
  std::set<std::string_view> labels;  // Each as `key="value"`.
};

// Baton's label values come from closed sets, and none holds a comma or a brace.
Series ParseSeries(std::string_view text) {
  const size_t end = std::min(text.find('{'), text.size());
  return {text.substr(0, end),
          absl::StrSplit(text.substr(end), absl::ByAnyChar("{,}"), absl::SkipEmpty())};
}

}  // namespace

absl::StatusOr<double> SumSeries(std::string_view page, std::string_view series) {
  const Series wanted = ParseSeries(series);
  std::optional<double> sum;
  for (const std::string_view line : absl::StrSplit(page, '\n', absl::SkipEmpty())) {
    const size_t space = line.rfind(' ');
    const Series found = ParseSeries(line.substr(0, space));
    double value = 0;
    if (found.name == wanted.name && std::ranges::includes(found.labels, wanted.labels) &&
        absl::SimpleAtod(line.substr(space + 1), &value)) {
      sum = sum.value_or(0) + value;
    }
  }
  if (!sum.has_value()) return absl::NotFoundError(absl::StrCat("no series ", series));
  return *sum;
}

TestServer::TestServer(std::string name, Command command, ServerPorts ports)
    : name_(std::move(name)),
      url_(ports.url()),
      grpc_address_(ports.grpc->address()),
      command_(std::move(command)),
      ports_(std::move(ports)) {
  for (std::string& flag : ports_.Flags()) command_.arguments.push_back(std::move(flag));
}

TestServer::TestServer(std::string name, pid_t pid, std::string url, std::string grpc_address)
    : name_(std::move(name)),
      url_(std::move(url)),
      grpc_address_(std::move(grpc_address)),
      pid_(pid) {}

Process& TestServer::process() {
  CHECK(!runs_.empty()) << name_ << " was not started by the test";
  return *runs_.back();
}

absl::Status TestServer::Start() {
  CHECK(!command_.program.empty()) << name_ << " belongs to `baton serve`";
  if (running()) Kill();
  ASSIGN_OR_RETURN(std::unique_ptr<Process> run, Process::Start(command_));
  pid_ = run->pid();
  runs_.push_back(std::move(run));
  return absl::OkStatus();
}

void TestServer::Kill() {
  process().Signal(SIGKILL);
  CHECK_OK(process().Wait());
}

bool TestServer::running() {
  if (command_.program.empty()) return IsAlive(pid_);
  return !runs_.empty() && process().running();
}

int TestServer::Probe(const std::string& path) const {
  return HttpGet(url_ + path).value_or(HttpReply()).status;
}

absl::Status TestServer::WaitUntilReady() {
  const auto ready = [&] { return Probe("/ready") == 200; };
  if (Eventually([&] { return !running() || ready(); }) && running()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(name_, " did not become ready:\n", runs_.empty() ? "" : process().Output()));
}

absl::StatusOr<double> TestServer::Metric(std::string_view series) const {
  ASSIGN_OR_RETURN(const HttpReply reply, HttpGet(url_ + "/metrics"));
  const absl::StatusOr<double> sum = SumSeries(reply.body, series);
  return sum.ok() ? sum : Annotate(sum.status(), name_);
}

bool TestServer::Reaches(std::string_view series, double value) const {
  return Eventually([&] { return Metric(series).value_or(-1) == value; });
}

}  // namespace baton
