// Bidirectional gRPC streams as ids and messages on an EventLoop. This is all that a driver needs
// to connect a protocol class to the network.
//
// Handlers run on the loop, never inside a call to one of these classes. Methods are for the loop's
// thread unless they say otherwise, and do nothing for a stream that has ended.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/client_callback.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "base/event_loop.h"
#include "base/stream_id.h"

namespace baton {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

// The writing half of a reactor: gRPC allows one write at a time, so the others wait here.
// Thread-safe.
template <typename Reactor, typename Out>
class QueuedWriter : public Reactor {
 public:
  void Write(Out message) {
    std::unique_lock lock(mutex_);
    if (closing_) return;
    queue_.push_back(std::move(message));
    if (queue_.size() == 1) Advance(lock);
  }

  // Calls End() once the queued messages have gone. Only the first call counts.
  void Close(absl::Status status) {
    std::unique_lock lock(mutex_);
    if (closing_) return;
    closing_ = std::move(status);
    if (queue_.empty()) Advance(lock);
  }

  size_t queued() const {
    const std::scoped_lock lock(mutex_);
    return queue_.size();
  }

 private:
  virtual void End(const absl::Status& status) = 0;

  void OnWriteDone(bool ok) final {
    std::unique_lock lock(mutex_);
    queue_.pop_front();
    if (!ok) {
      queue_.clear();
      if (!closing_) closing_ = absl::CancelledError("the stream broke");
    }
    Advance(lock);
  }

  // Calls gRPC without the lock, because a reaction may run inside the call.
  void Advance(std::unique_lock<std::mutex>& lock) {
    const Out* next = queue_.empty() ? nullptr : &queue_.front();
    const std::optional<absl::Status> closing = closing_;
    lock.unlock();
    if (next != nullptr) {
      this->StartWrite(next);
    } else if (closing) {
      End(*closing);
    }
  }

  mutable std::mutex mutex_;
  std::deque<Out> queue_;  // The front is being written.
  std::optional<absl::Status> closing_;
};

// The open calls of one method of a callback service. Must outlive the grpc::Server.
template <typename In, typename Out>
class ServerStreams {
 public:
  struct Handlers {
    std::function<void(StreamId, In)> on_message;
    // The stream's last event, unless Finish() came first: the client cancelled or is gone.
    std::function<void(StreamId)> on_end;
    // These two may be empty. They come first and last for every stream, even after Finish().
    // `peer` names the connection.
    std::function<void(StreamId, std::string peer)> on_open;
    std::function<void(StreamId)> on_closed;
  };

  ServerStreams(EventLoop& loop, Handlers handlers) : loop_(loop), handlers_(std::move(handlers)) {}

  // What the service's method returns. on_open and Cut() need the context. Thread-safe.
  grpc::ServerBidiReactor<In, Out>* Accept(grpc::CallbackServerContext* context = nullptr) {
    auto call = std::make_shared<Call>(*this, next_id_++, context);
    loop_.Post([this, call, peer = context == nullptr ? "" : context->peer()]() mutable {
      calls_.emplace(call->id, call);
      if (handlers_.on_open) handlers_.on_open(call->id, std::move(peer));
    });
    call->self = call;
    call->StartRead(&call->incoming);
    return call.get();
  }

  void Write(StreamId id, Out message) {
    if (Call* call = Find(id)) call->Write(std::move(message));
  }

  // Ends the stream after the messages written so far. Only on_closed runs for it again.
  void Finish(StreamId id, absl::Status status) {
    Call* call = Find(id);
    if (call == nullptr) return;
    call->finished = true;
    call->Close(std::move(status));
  }

  // Finish() for a client that may not be reading: if anything is unsent, or the stream was
  // finished before, it is cancelled.
  void Cut(StreamId id, absl::Status status) {
    Call* call = Find(id);
    if (call == nullptr) return;
    if (call->finished || call->queued() > 0) call->Cancel();
    Finish(id, std::move(status));
  }

  // The messages that gRPC has yet to take.
  size_t Unsent(StreamId id) const {
    const Call* call = Find(id);
    return call == nullptr ? 0 : call->queued();
  }

 private:
  struct Call final : QueuedWriter<grpc::ServerBidiReactor<In, Out>, Out> {
    Call(ServerStreams& streams, StreamId stream, grpc::CallbackServerContext* server_context)
        : owner(streams), id(stream), context(server_context) {}

    void Cancel() {
      const std::scoped_lock lock(context_mutex);
      if (context != nullptr) context->TryCancel();
    }

    void OnReadDone(bool ok) override {
      if (!ok) return;
      owner.loop_.Post([&owner = owner, id = id, message = std::move(incoming)]() mutable {
        const Call* call = owner.Find(id);
        if (call != nullptr && !call->finished) owner.handlers_.on_message(id, std::move(message));
      });
      this->StartRead(&incoming);
    }
    void OnCancel() override { this->Close(absl::CancelledError()); }
    void End(const absl::Status& status) override { this->Finish(ToGrpc(status)); }
    void OnDone() override {
      {
        const std::scoped_lock lock(context_mutex);
        context = nullptr;
      }
      owner.loop_.Post([&owner = owner, id = id] { owner.Forget(id); });
      const auto last = std::move(self);
    }

    ServerStreams& owner;
    const StreamId id;
    In incoming;
    bool finished = false;  // Touched by the loop's thread alone.
    std::mutex context_mutex;
    grpc::CallbackServerContext* context;  // gRPC frees it after OnDone().
    std::shared_ptr<Call> self;            // gRPC's share, until OnDone().
  };

  Call* Find(StreamId id) const {
    const auto it = calls_.find(id);
    return it == calls_.end() ? nullptr : it->second.get();
  }

  void Forget(StreamId id) {
    if (!calls_.extract(id).mapped()->finished) handlers_.on_end(id);
    if (handlers_.on_closed) handlers_.on_closed(id);
  }

  EventLoop& loop_;
  const Handlers handlers_;
  std::atomic<StreamId> next_id_ = 1;
  absl::flat_hash_map<StreamId, std::shared_ptr<Call>> calls_;
};

// The open calls of one method on any number of peers. The caller names the streams, and never uses
// a name twice.
template <typename Out, typename In>
class ClientStreams {
 public:
  struct Handlers {
    std::function<void(StreamId, In)> on_message;
    // The stream's last event, unless Cancel() came first.
    std::function<void(StreamId, absl::Status)> on_end;
  };

  ClientStreams(EventLoop& loop, Handlers handlers) : loop_(loop), handlers_(std::move(handlers)) {}

  // Only after the loop has stopped. Cancels the calls and waits until gRPC has let go of them.
  ~ClientStreams() {
    for (auto& [id, call] : calls_) call->context.TryCancel();
    for (auto& [id, call] : calls_) call->done.WaitForNotification();
  }

  // `start` names the method: [&](auto* context, auto* call) { stub->async()->Watch(context, call);
  // }
  template <typename Start>
  void Open(StreamId id, const Start& start) {
    Call& call = *calls_.emplace(id, std::make_shared<Call>(*this, id)).first->second;
    start(&call.context, static_cast<grpc::ClientBidiReactor<Out, In>*>(&call));
    call.AddHold();  // Writes come from outside the reactions.
    call.StartRead(&call.incoming);
    call.StartCall();
  }

  void Write(StreamId id, Out message) {
    if (auto it = calls_.find(id); it != calls_.end()) it->second->Write(std::move(message));
  }

  // No handler runs for the stream again.
  void Cancel(StreamId id) {
    if (auto it = calls_.find(id); it != calls_.end()) {
      it->second->cancelled = true;
      it->second->context.TryCancel();
    }
  }

 private:
  struct Call final : QueuedWriter<grpc::ClientBidiReactor<Out, In>, Out>,
                      std::enable_shared_from_this<Call> {
    Call(ClientStreams& streams, StreamId stream) : owner(streams), id(stream) {}

    void OnReadDone(bool ok) override {
      if (!ok) return this->Close(absl::OkStatus());
      owner.loop_.Post([this, message = std::move(incoming)]() mutable {
        if (!cancelled) owner.handlers_.on_message(id, std::move(message));
      });
      this->StartRead(&incoming);
    }
    void End(const absl::Status& /*status*/) override { this->RemoveHold(); }
    void OnDone(const grpc::Status& status) override {
      const auto self = this->shared_from_this();
      owner.loop_.Post([self, result = FromGrpc(status)] {
        self->owner.calls_.erase(self->id);
        if (!self->cancelled) self->owner.handlers_.on_end(self->id, result);
      });
      done.Notify();
    }

    ClientStreams& owner;
    const StreamId id;
    grpc::ClientContext context;
    In incoming;
    bool cancelled = false;  // Touched by the loop's thread alone.
    absl::Notification done;
  };

  EventLoop& loop_;
  const Handlers handlers_;
  absl::flat_hash_map<StreamId, std::shared_ptr<Call>> calls_;
};

}  // namespace baton
