// Follows files that are replaced while the process runs, as a Kubernetes Secret's are.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "base/clock.h"

namespace baton {

class FileWatch {
 public:
  // Takes the files' contents, in the order of their paths, or says why it keeps what it had.
  using Apply = std::function<absl::Status(const std::vector<std::string>& contents)>;

  // Calls `apply` now, and returns any error. Afterwards a thread calls it for as long as the
  // contents differ from those last taken, and logs each new error once.
  static absl::StatusOr<std::unique_ptr<FileWatch>> Start(
      std::vector<std::string> paths, Apply apply, Duration period = std::chrono::seconds(1));

  // No call of `apply` runs afterwards.
  ~FileWatch();

 private:
  FileWatch(std::vector<std::string> paths, Apply apply);

  // Whether anything changed.
  absl::StatusOr<bool> Look();
  void Run(Duration period);

  const std::vector<std::string> paths_;
  const Apply apply_;
  std::vector<std::string> taken_;
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace baton
