#include "metrics/json_log.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "text/json_text.h"

namespace baton {
namespace {

std::atomic<JsonLog*> installed = nullptr;

Deadline Now() { return std::chrono::steady_clock::now(); }

// Gives up on a descriptor that is closed or full for good.
void WriteAll(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t size = write(descriptor, text.data(), text.size()); size >= 0) {
      text.remove_prefix(size);
    } else if (errno == EAGAIN) {
      pollfd writable = {.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

}  // namespace

void JsonObject::Text(std::string_view key, std::string_view text) {
  if (!text.empty()) AppendJsonString(text, Value(key));
}

void JsonObject::Count(std::string_view key, int64_t count) { absl::StrAppend(&Value(key), count); }

void JsonObject::Number(std::string_view key, double number) {
  AppendJsonNumber(number, Value(key));
}

std::string& JsonObject::Value(std::string_view key) {
  absl::StrAppend(&json_, json_.size() > 1 ? ",\"" : "\"", key, "\":");
  return json_;
}

std::string JsonObject::Finish() && { return std::move(json_) + "}"; }

JsonLog* JsonLog::Installed() { return installed; }

void JsonLog::Install(JsonLog* log) { installed = log; }

JsonLog::JsonLog(std::string process, int descriptor)
    : process_(std::move(process)), descriptor_(descriptor), thread_([this] { Run(); }) {
  pthread_setname_np(thread_.native_handle(), "log");
}

JsonLog::~JsonLog() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  work_.notify_one();
  thread_.join();
}

bool JsonLog::Write(absl::LogSeverity severity, std::string message, Fields fields) {
  Line line = {absl::Now(), severity, std::move(message), std::move(fields)};
  {
    const std::scoped_lock lock(mutex_);
    if (accepted_ - written_ >= (line.fields ? kMaxWaiting : 2 * kMaxWaiting)) return false;
    if (accepted_ == written_) owed_since_ = Now();
    ++accepted_;
    waiting_.push_back(std::move(line));
  }
  work_.notify_one();
  return true;
}

void JsonLog::Flush() {
  std::unique_lock lock(mutex_);
  const Deadline limit = owed_since_ + kFlushLimit;
  progress_.wait_until(lock, limit, [this, wanted = accepted_] { return written_ >= wanted; });
}

void JsonLog::Run() {
  while (true) {
    std::vector<Line> lines;
    {
      std::unique_lock lock(mutex_);
      work_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      lines.swap(waiting_);
    }
    // Processes may share a pipe, which keeps a write whole only up to PIPE_BUF.
    std::string text;
    size_t count = 0;
    for (Line& line : lines) {
      const std::string json = Compose(line);
      if (text.size() + json.size() > PIPE_BUF)
        Emit(std::exchange(text, {}), std::exchange(count, 0));
      text += json;
      ++count;
    }
    Emit(text, count);
  }
}

std::string JsonLog::Compose(Line& line) const {
  JsonObject object;
  object.Text("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", line.time, absl::UTCTimeZone()));
  object.Text("level", absl::AsciiStrToLower(absl::LogSeverityName(line.severity)));
  object.Text("process", process_);
  object.Text("message", line.message);
  if (line.fields) line.fields(object);
  return std::move(object).Finish() + "\n";
}

void JsonLog::Emit(std::string_view text, size_t lines) {
  WriteAll(descriptor_, text);
  {
    const std::scoped_lock lock(mutex_);
    written_ += lines;
    owed_since_ = Now();
  }
  progress_.notify_all();
}

}  // namespace baton
