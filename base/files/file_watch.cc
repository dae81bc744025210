#include "base/files/file_watch.h"

#include <sys/stat.h>

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_join.h"
#include "base/files/small_file.h"
#include "base/status.h"

namespace baton {

absl::StatusOr<std::unique_ptr<FileWatch>> FileWatch::Start(std::vector<std::string> paths,
                                                            Apply apply, Duration period) {
  std::unique_ptr<FileWatch> watch(new FileWatch(std::move(paths), std::move(apply)));
  RETURN_IF_ERROR(watch->Look().status());
  watch->thread_ = std::thread(&FileWatch::Run, watch.get(), period);
  return watch;
}

FileWatch::FileWatch(std::vector<std::string> paths, Apply apply)
    : paths_(std::move(paths)), apply_(std::move(apply)) {}

FileWatch::~FileWatch() {
  stop_.Notify();
  if (thread_.joinable()) thread_.join();
}

// Compares contents, because a swapped link or a restored copy need not change any time stamp.
absl::StatusOr<bool> FileWatch::Look() {
  std::vector<std::string> contents;
  for (const std::string& path : paths_) {
    // A pipe can be read only once, and opening one may wait for ever.
    if (struct stat info = {}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
      return absl::InvalidArgumentError(path + " is not a regular file");
    }
    ASSIGN_OR_RETURN(contents.emplace_back(), ReadSmallFile(path));
  }
  if (contents == taken_) return false;
  RETURN_IF_ERROR(apply_(contents));
  taken_ = std::move(contents);
  return true;
}

void FileWatch::Run(Duration period) {
  absl::Status last;
  while (!stop_.WaitForNotificationWithTimeout(absl::FromChrono(period))) {
    const absl::StatusOr<bool> changed = Look();
    LOG_IF(INFO, changed.value_or(false)) << "reloaded " << absl::StrJoin(paths_, ", ");
    LOG_IF(WARNING, !changed.ok() && changed.status() != last)
        << changed.status().message() << ". What was read before stays in use";
    last = changed.status();
  }
}

}  // namespace baton
