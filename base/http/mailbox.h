// The way onto the HTTP server's thread. Responders share it, because they may outlive the server.
// Thread-safe.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <deque>
#include <mutex>
#include <utility>

#include "absl/functional/any_invocable.h"

namespace baton {

class Mailbox {
 public:
  using Task = absl::AnyInvocable<void()>;

  explicit Mailbox(boost::asio::io_context& io) : io_(&io) {}

  // Tasks run in order, and a few at a time, so that thousands of streams do not keep the thread
  // from accepting and answering a probe.
  void Post(Task task) {
    const std::scoped_lock lock(mutex_);
    if (io_ == nullptr) return;
    tasks_.push_back(std::move(task));
    if (!std::exchange(scheduled_, true)) boost::asio::post(*io_, [this] { RunSome(); });
  }

  void PostAhead(Task task) {
    const std::scoped_lock lock(mutex_);
    if (io_ != nullptr) boost::asio::post(*io_, std::move(task));
  }

  // Once the server's thread has ended.
  void Close() {
    std::deque<Task> dropped;
    const std::scoped_lock lock(mutex_);
    io_ = nullptr;
    dropped.swap(tasks_);
  }

 private:
  static constexpr int kTurnLength = 64;

  void RunSome() {
    for (int i = 0; i < kTurnLength; ++i) {
      std::unique_lock lock(mutex_);
      scheduled_ = !tasks_.empty();
      if (!scheduled_) return;
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
    PostAhead([this] { RunSome(); });
  }

  std::mutex mutex_;
  boost::asio::io_context* io_;
  std::deque<Task> tasks_;
  bool scheduled_ = false;
};

}  // namespace baton
