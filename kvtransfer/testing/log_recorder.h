// What this process logs during the recorder's life. Thread-safe.
#pragma once

#include <string>

#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace baton::handoff {

class LogRecorder final : private absl::LogSink {
 public:
  LogRecorder() { absl::AddLogSink(this); }
  ~LogRecorder() override { absl::RemoveLogSink(this); }

  std::string text() const {
    const absl::MutexLock lock(mutex_);
    return text_;
  }

 private:
  void Send(const absl::LogEntry& entry) override {
    const absl::MutexLock lock(mutex_);
    absl::StrAppend(&text_, entry.text_message_with_newline());
  }

  mutable absl::Mutex mutex_;
  std::string text_;
};

}  // namespace baton::handoff
