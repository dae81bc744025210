#include "cli/stop_request.h"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "absl/log/log.h"
#include "absl/time/time.h"

namespace baton {
namespace {

// `timeout` and its like signal a process and then its group, and mean it once.
constexpr Duration kEcho = std::chrono::milliseconds(100);

}  // namespace

StopRequest::StopRequest() : handler_([this](int /*signal*/) { OnSignal(); }) {}

bool StopRequest::Wait(Duration limit) {
  return made_.WaitForNotificationWithTimeout(absl::FromChrono(limit));
}

void StopRequest::OnSignal() {
  const Deadline now = std::chrono::steady_clock::now();
  if (!made_.HasBeenNotified()) {
    made_at_ = now;
    made_.Notify();
  } else if (now - made_at_ > kEcho) {
    LOG(WARNING) << "stopping at once on a second signal";
    std::_Exit(0);
  }
}

void ExitAtTheLatestIn(Duration limit) {
  std::thread([limit] {
    std::this_thread::sleep_for(limit);
    LOG(WARNING) << "--drain-timeout has passed: exiting without cleaning up";
    std::_Exit(0);
  }).detach();
}

}  // namespace baton
