// What every Baton process does before anything else.
#pragma once

#include <functional>
#include <string>

#include "cli/log_sink.h"

namespace baton {

// Call once, before any thread exists. Afterwards:
// - the log goes to standard error, as StartLog() describes;
// - SIGINT and SIGTERM end the process at once with status 0, whatever it is doing;
// - a closed pipe is a write error and not a signal;
// - the process may open as many files as the hard limit allows.
void SetUpProcess(std::string name, LogFormat log_format = LogFormat::kText);

// While this lives, SIGINT and SIGTERM call `handler`, on another thread, and end nothing. At most
// one may exist at a time.
class StopSignalHandler {
 public:
  explicit StopSignalHandler(std::function<void(int signal)> handler);
  StopSignalHandler(const StopSignalHandler&) = delete;
  StopSignalHandler& operator=(const StopSignalHandler&) = delete;
  ~StopSignalHandler();
};

}  // namespace baton
