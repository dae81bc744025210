#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace baton {

// Shows one download: as a bar if `out` is a terminal, and otherwise as a line of the log for each
// quarter. Small files show nothing.
class Progress {
 public:
  Progress(std::FILE* out, std::string name, uint64_t total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Show(uint64_t done_bytes);

 private:
  std::FILE* const out_;
  const bool terminal_;
  const std::string name_;
  const uint64_t total_bytes_;
  int shown_step_ = -1;
};

}  // namespace baton
