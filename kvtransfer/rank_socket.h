// Messages between two ranks of one node, in order, without ever blocking a loop.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "base/event_loop.h"

namespace baton::handoff {

// Destroy it after `loop` has stopped.
class RankSocket {
 public:
  // They run on the loop.
  struct Handlers {
    std::function<void(const std::string&)> on_message;
    std::function<void()> on_end;  // Once, after the last message.
  };

  // `socket` is a blocking stream socket that outlives it.
  RankSocket(EventLoop& loop, int socket, Handlers handlers);
  // The other side sees the end.
  ~RankSocket();

  // The links' slots bound what can queue here. After the end a message is dropped.
  void Send(std::string message);

 private:
  void ReadAll();

  EventLoop& loop_;
  const int socket_;
  const Handlers handlers_;
  EventLoop writer_{"kv-rank-write"};
  std::thread reader_;
};

}  // namespace baton::handoff
