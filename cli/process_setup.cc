#include "cli/process_setup.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/base/no_destructor.h"

namespace baton {
namespace {

struct StopState {
  std::mutex mutex;
  std::function<void(int)> handler;
};

StopState& Stop() {
  static absl::NoDestructor<StopState> state;
  return *state;
}

// Every later thread inherits the mask, so the signals interrupt no system call anywhere.
void WatchStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    for (int signal = 0; sigwait(&signals, &signal) == 0;) {
      const std::lock_guard lock(Stop().mutex);
      if (!Stop().handler) std::_Exit(0);
      Stop().handler(signal);
    }
  }).detach();
}

void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void SetUpProcess(std::string name, LogFormat log_format) {
  // The children of `serve` start as /proc/self/exe, and `top` would call them "exe".
  prctl(PR_SET_NAME, "baton");
  // OpenSSL's default lies in the build environment, which on another host may be anyone's folder.
  setenv("OPENSSL_CONF", "/dev/null", /*replace=*/0);
  std::signal(SIGPIPE, SIG_IGN);
  // If this were inherited as ignored, the kernel would discard the children's exit statuses.
  std::signal(SIGCHLD, SIG_DFL);
  WatchStopSignals();
  RaiseOpenFileLimit();
  StartLog(std::move(name), log_format);
}

StopSignalHandler::StopSignalHandler(std::function<void(int)> handler) {
  const std::lock_guard lock(Stop().mutex);
  Stop().handler = std::move(handler);
}

StopSignalHandler::~StopSignalHandler() {
  const std::lock_guard lock(Stop().mutex);
  Stop().handler = nullptr;
}

}  // namespace baton
