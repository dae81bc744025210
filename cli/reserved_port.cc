#include "cli/reserved_port.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/grpc_setup.h"
#include "base/status.h"

namespace baton {
namespace {

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  const uint32_t ip = ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
  return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ReservedPort>> ReservedPort::Reserve(const std::string& host,
                                                                    int port) {
  const auto failure = [&](const char* reason) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", JoinHostPort(host, port), ": ", reason));
  };
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found);
  if (code != 0) return failure(gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);

  const int descriptor = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return failure(std::strerror(errno));
  std::unique_ptr<ReservedPort> result(new ReservedPort(descriptor));
  const int on = 1;
  if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(descriptor, found->ai_addr, found->ai_addrlen) != 0 ||
      getsockname(descriptor, found->ai_addr, &found->ai_addrlen) != 0) {
    return failure(std::strerror(errno));
  }
  // The port lies at the same offset in both families.
  result->port_ = ntohs(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_port);
  result->is_loopback_ = IsLoopback(found->ai_addr);
  const std::string reachable = host == "0.0.0.0" ? "127.0.0.1" : host == "::" ? "::1" : host;
  result->address_ = JoinHostPort(reachable, result->port_);
  return result;
}

ReservedPort::~ReservedPort() { close(socket_); }

bool ReservedPort::HasListener() const {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (getsockname(socket_, address, &size) != 0) return false;
  const int probe = socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  const bool connected = connect(probe, address, size) == 0;
  close(probe);
  return connected;
}

absl::StatusOr<ServerPorts> ServerPorts::Reserve(const std::string& host, int port, int grpc_port) {
  if (port != 0 && port == grpc_port) {
    return absl::InvalidArgumentError(absl::StrCat("--port and --grpc-port are both ", port));
  }
  auto http = ReservedPort::Reserve(host, port);
  RETURN_IF_ERROR(Annotate(http.status(), "--host and --port"));
  auto grpc = ReservedPort::Reserve(host, grpc_port);
  RETURN_IF_ERROR(Annotate(grpc.status(), "--host and --grpc-port"));
  return ServerPorts{*std::move(http), *std::move(grpc)};
}

std::vector<std::string> ServerPorts::Flags() const {
  return {absl::StrCat("--port=", http->port()), absl::StrCat("--grpc-port=", grpc->port())};
}

}  // namespace baton
