// The log as one JSON object a line. A thread of its own composes and writes the lines, so that
// neither they nor a reader that has stopped hold up the caller. Thread-safe.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/base/log_severity.h"
#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "base/clock.h"

namespace baton {

// Keys are written as they are.
class JsonObject {
 public:
  // An empty text is left out.
  void Text(std::string_view key, std::string_view text);
  void Count(std::string_view key, int64_t count);
  void Number(std::string_view key, double number);
  // Where to append the value's JSON.
  std::string& Value(std::string_view key);

  std::string Finish() &&;

 private:
  std::string json_ = "{";
};

class JsonLog {
 public:
  // Runs on the log's thread.
  using Fields = absl::AnyInvocable<void(JsonObject&)>;

  // The lines that may wait. Those without fields have as much room again.
  static constexpr size_t kMaxWaiting = 16384;
  static constexpr Duration kFlushLimit = std::chrono::milliseconds(250);

  // The process's log, or null while its format is text. Install it before other threads log.
  static JsonLog* Installed();
  static void Install(JsonLog* log);

  // Each line names `process`.
  JsonLog(std::string process, int descriptor);
  // Waits until every line is written.
  ~JsonLog();

  // Never waits. False if the line was dropped, because too many do.
  bool Write(absl::LogSeverity severity, std::string message, Fields fields = nullptr);
  // Waits for the lines so far, for at most kFlushLimit, and not at all if none was taken in that
  // time.
  void Flush();

 private:
  struct Line {
    absl::Time time;
    absl::LogSeverity severity;
    std::string message;
    Fields fields;
  };

  void Run();
  std::string Compose(Line& line) const;
  void Emit(std::string_view text, size_t lines);

  const std::string process_;
  const int descriptor_;
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  std::vector<Line> waiting_;
  uint64_t accepted_ = 0;
  uint64_t written_ = 0;
  Deadline owed_since_;  // While those two differ: since when no line was written.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace baton
