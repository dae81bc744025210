#include "kvtransfer/rank_socket.h"

#include <sys/socket.h>

#include <utility>

#include "base/socket_messages.h"

namespace baton::handoff {

RankSocket::RankSocket(EventLoop& loop, int socket, Handlers handlers)
    : loop_(loop),
      socket_(socket),
      handlers_(std::move(handlers)),
      reader_([this] { ReadAll(); }) {}

RankSocket::~RankSocket() {
  shutdown(socket_, SHUT_RDWR);
  reader_.join();
}

void RankSocket::Send(std::string message) {
  // The reader reports a lost peer.
  writer_.Post(
      [this, message = std::move(message)] { SendMessage(socket_, message).IgnoreError(); });
}

void RankSocket::ReadAll() {
  for (auto message = ReceiveMessage(socket_); message.ok(); message = ReceiveMessage(socket_)) {
    loop_.Post([this, bytes = *std::move(message)] { handlers_.on_message(bytes); });
  }
  loop_.Post([this] { handlers_.on_end(); });
}

}  // namespace baton::handoff
