#include "base/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace baton {
namespace {

std::vector<std::string> MergedEnvironment(const Environment& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : changes) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

// Above every open descriptor, with room for those that other threads open meanwhile.
int DescriptorBound() {
  int highest = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    highest = std::max(highest, std::stoi(entry.path().filename()));
  }
  return highest + 1024;
}

// Runs after fork(), so it may not allocate or lock. Returns only on failure.
void Exec(pid_t parent, const Command& command, const Streams& streams, char** argv, char** envp) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) return;  // It died before the line above.
  if (command.own_session) setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(streams.input, STDIN_FILENO);
  dup2(streams.output, STDOUT_FILENO);
  dup2(streams.error, STDERR_FILENO);
  for (const int other : streams.others) fcntl(other, F_SETFD, 0);
  execve(command.program.c_str(), argv, envp);
}

}  // namespace

std::string Exit::Describe() const {
  if (signal == 0) return absl::StrCat("exited with status ", status);
  return absl::StrCat("was killed by signal ", signal, " (", strsignal(signal), ")");
}

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const Command& command,
                                                    const Streams& streams) {
  std::vector<std::string> arguments = command.arguments;
  arguments.insert(arguments.begin(), command.name.empty() ? command.program : command.name);
  std::vector<std::string> environment = MergedEnvironment(command.environment);
  std::vector<char*> argv = Pointers(arguments);
  std::vector<char*> envp = Pointers(environment);
  const std::string context = absl::StrCat("cannot start ", command.program);

  // A successful exec closes this pipe, and a failed one writes its errno there.
  int report[2];
  if (pipe2(report, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, context);
  const int withheld_below = streams.others.empty() ? 0 : DescriptorBound();
  const pid_t parent = getpid();
  const pid_t pid = fork();
  int error = pid < 0 ? errno : 0;
  if (pid == 0) {
    for (int fd = STDERR_FILENO + 1; fd < withheld_below; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
    Exec(parent, command, streams, argv.data(), envp.data());
    error = errno;
    std::ignore = write(report[1], &error, sizeof error);
    _exit(127);
  }
  close(report[1]);
  std::ignore = TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error));
  close(report[0]);
  std::unique_ptr<Child> child(pid > 0 ? new Child(pid) : nullptr);
  if (error != 0) return absl::ErrnoToStatus(error, context);
  return child;
}

Child::~Child() {
  if (exit_.has_value()) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Child::Signal(int signal) {
  // Until it is reaped, the id cannot pass to another process.
  if (!exit_.has_value()) kill(pid_, signal);
}

std::optional<Exit> Child::Wait(Duration limit) {
  const Deadline deadline = std::chrono::steady_clock::now() + limit;
  while (!exit_.has_value()) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      exit_ = WIFSIGNALED(status) ? Exit{128 + WTERMSIG(status), WTERMSIG(status)}
                                  : Exit{WEXITSTATUS(status)};
    } else if (std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    } else {
      break;
    }
  }
  return exit_;
}

}  // namespace baton
