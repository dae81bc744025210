// How a server hears that it should drain.
#pragma once

#include "absl/synchronization/notification.h"
#include "base/clock.h"
#include "cli/process_setup.h"

namespace baton {

// While this lives, the first SIGINT or SIGTERM is only noted, and a second ends the process at
// once with status 0. Thread-safe.
class StopRequest {
 public:
  StopRequest();

  void Wait() { made_.WaitForNotification(); }
  // Whether the first signal has come by the end of `limit`.
  bool Wait(Duration limit);

 private:
  void OnSignal();

  absl::Notification made_;
  Deadline made_at_;  // Only the handler's thread touches it.
  StopSignalHandler handler_;
};

// Ends the process with status 0 if it still runs after `limit`, whatever it is stuck in.
void ExitAtTheLatestIn(Duration limit);

}  // namespace baton
