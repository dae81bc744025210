#include "base/socket_messages.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "base/status.h"

namespace baton {
namespace {

absl::Status ReceiveBytes(int socket, void* to, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(recv(socket, static_cast<char*>(to) + done, bytes - done, 0));
    if (count == 0) return absl::UnavailableError("the socket is closed");
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read the socket");
    done += count;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendMessage(int socket, std::string_view message) {
  // With its length in one write, so that the peer wakes once.
  const size_t size = message.size();
  const std::string framed =
      std::string(reinterpret_cast<const char*>(&size), sizeof size).append(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot write to the socket");
    rest.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReceiveMessage(int socket) {
  size_t size = 0;
  RETURN_IF_ERROR(ReceiveBytes(socket, &size, sizeof size));
  std::string message(size, '\0');
  RETURN_IF_ERROR(ReceiveBytes(socket, message.data(), size));
  return message;
}

}  // namespace baton
