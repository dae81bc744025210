#pragma once

#include <sys/socket.h>

#include <cerrno>

#include "absl/status/statusor.h"
#include "ranks/descriptor.h"

namespace baton {

// A blocking stream. Both ends are closed on exec.
struct SocketPair {
  static absl::StatusOr<SocketPair> Make() {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
      return absl::ErrnoToStatus(errno, "cannot make a socket for a rank");
    }
    return SocketPair{Descriptor(ends[0]), Descriptor(ends[1])};
  }

  Descriptor ours;
  Descriptor theirs;
};

}  // namespace baton
