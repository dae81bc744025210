// A child process of a test, with its output captured.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/child.h"
#include "base/clock.h"

namespace baton {

// How long the harness waits for anything. Only a failing test waits this long.
inline constexpr Duration kPatience = std::chrono::seconds(120);

// Polls until `done` returns true. False if it has not by `limit`.
[[nodiscard]] bool Eventually(const std::function<bool()>& done, Duration limit = kPatience);

// Whether a process that is not this one's child runs. A zombie does not.
bool IsAlive(pid_t pid);

// $BATON_PROGRAM, or else //cli:baton in the runfiles. An absolute path.
std::string BatonProgram();

// Not thread-safe.
class Process {
 public:
  // Reads the descriptor `input`, or nothing. Killed when the calling thread ends, as when the test
  // crashes.
  static absl::StatusOr<std::unique_ptr<Process>> Start(const Command& command, int input = -1);

  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills the process, and prints its output if the test has failed.
  ~Process();

  pid_t pid() const { return child_->pid(); }
  bool running() { return !child_->Wait().has_value(); }
  void Signal(int signal) { child_->Signal(signal); }

  // The exit status, or 128 plus the signal that ended it. DEADLINE_EXCEEDED if it runs on.
  absl::StatusOr<int> Wait(Duration limit = kPatience);

  // Standard output and standard error so far, in the order written.
  std::string Output() const;

  // An error, which holds the output, if the process ends without having written `text`.
  absl::Status WaitForOutput(std::string_view text, Duration limit = kPatience);

 private:
  Process(std::string command_line, int output);

  const std::string command_line_;
  const int output_;
  std::unique_ptr<Child> child_;
};

}  // namespace baton
