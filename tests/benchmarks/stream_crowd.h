// Thousands of HTTP streams on one thread.
#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

namespace baton {

// Reads and discards all that arrives. Hangs up when destroyed. Thread-safe.
class StreamCrowd {
 public:
  // Posts each of `bodies` to /v1/completions on a loopback port, on a connection of its own.
  StreamCrowd(int port, std::vector<std::string> bodies);

  // Streams that have begun with status 200 and have not ended.
  int open() const { return open_; }
  // Those that were refused or have ended.
  int ended() const { return ended_; }

 private:
  void Run(const std::stop_token& stop, int port, const std::vector<std::string>& bodies);

  std::atomic<int> open_ = 0;
  std::atomic<int> ended_ = 0;
  std::jthread thread_;
};

}  // namespace baton
