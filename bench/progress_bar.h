#pragma once

#include <cstdio>
#include <string>

#include "base/clock.h"
#include "bench/driver.h"

namespace baton::bench {

// One line that is redrawn during a run, and erased after it. It writes nothing unless `out` is a
// terminal.
class ProgressBar {
 public:
  ProgressBar(std::FILE* out, std::string name, int requests);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Draws at most five times a second.
  void Show(const Progress& progress);

 private:
  std::FILE* const out_;
  const bool terminal_;
  const std::string name_;
  const int requests_;
  const Deadline start_ = std::chrono::steady_clock::now();
  Deadline next_draw_ = start_;
};

}  // namespace baton::bench
