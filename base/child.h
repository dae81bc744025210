// A process that cannot outlive the one that started it.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"

namespace baton {

// Still this very program after a build has replaced its file.
inline constexpr char kThisProgram[] = "/proc/self/exe";

using Environment = std::map<std::string, std::string>;

struct Command {
  std::string program;  // A path. No shell and no PATH are involved.
  std::vector<std::string> arguments;
  Environment environment;   // Laid over this process's own.
  std::string name;          // Its argv[0]. Empty means `program`.
  bool own_session = false;  // The signals of this process's terminal and group then miss it.
};

// Descriptors of this process that the child gets, even if they are closed on exec.
struct Streams {
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
  int error = STDERR_FILENO;
  // If there are any, it gets these under the same numbers, and none that a library has left open.
  std::vector<int> others;
};

// How a process ended.
struct Exit {
  int status = 0;  // After a signal, 128 plus its number, as in a shell.
  int signal = 0;

  // Such as "exited with status 1".
  std::string Describe() const;
};

// Not thread-safe.
class Child {
 public:
  // The kernel kills the child when the calling thread ends, however it ends.
  static absl::StatusOr<std::unique_ptr<Child>> Start(const Command& command,
                                                      const Streams& streams = {});

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Kills the child and waits for it.
  ~Child();

  pid_t pid() const { return pid_; }

  // Does nothing once Wait() has seen the end.
  void Signal(int signal);

  // Nothing if the child still runs after `limit`.
  std::optional<Exit> Wait(Duration limit = {});

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  const pid_t pid_;
  std::optional<Exit> exit_;
};

}  // namespace baton
