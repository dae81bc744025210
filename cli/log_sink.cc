#include "cli/log_sink.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "cli/terminal_text.h"
#include "metrics/json_log.h"

namespace baton {
namespace {

class Sink final : public absl::LogSink {
 public:
  explicit Sink(std::string name) : name_(std::move(name)) {}

  void Send(const absl::LogEntry& entry) override {
    const bool fatal = entry.log_severity() == absl::LogSeverity::kFatal;
    if (!fatal && !show_grpc_ && IsFromGrpc(entry)) return;
    // A fatal entry comes twice, the second time with the stack.
    const std::string_view stack = entry.stacktrace();
    std::string message(entry.text_message());
    if (fatal)
      message = absl::StrCat(entry.source_filename(), ":", entry.source_line(), ": ", message);
    if (JsonLog* json = JsonLog::Installed()) {
      json->Write(entry.log_severity(), stack.empty() ? std::move(message) : std::string(stack));
      // These lines are rare, and may be the process's last words.
      return json->Flush();
    }
    // One write, so that the lines of processes that share a terminal do not mix.
    const std::string text = stack.empty() ? TextLine(entry, message) : std::string(stack);
    std::fwrite(text.data(), 1, text.size(), stderr);
  }

 private:
  // gRPC logs at length what it also returns as a status.
  static bool IsFromGrpc(const absl::LogEntry& entry) {
    return absl::StrContains(entry.source_filename(), "src/core/") ||
           absl::StrContains(entry.source_filename(), "src/cpp/");
  }

  std::string TextLine(const absl::LogEntry& entry, const std::string& message) const {
    std::string line = absl::StrCat(
        absl::FormatTime("%H:%M:%S ", entry.timestamp(), absl::LocalTimeZone()), name_, ": ");
    if (const absl::LogSeverity severity = entry.log_severity();
        severity != absl::LogSeverity::kInfo) {
      absl::StrAppend(&line, absl::AsciiStrToLower(absl::LogSeverityName(severity)), ": ");
    }
    // A message can quote a file or a peer, and must stay one line.
    return absl::StrReplaceAll(WithoutControls(line + message), {{"\n", " "}}) + "\n";
  }

  const std::string name_;
  const bool show_grpc_ = std::getenv("GRPC_VERBOSITY") != nullptr;
};

}  // namespace

void StartLog(std::string name, LogFormat format) {
  if (format == LogFormat::kJson) {
    static absl::NoDestructor<JsonLog> json(name, STDERR_FILENO);
    JsonLog::Install(json.get());
    std::atexit([] { json->Flush(); });
  }
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  static absl::NoDestructor<Sink> sink(std::move(name));
  absl::AddLogSink(sink.get());
}

}  // namespace baton
