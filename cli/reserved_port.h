// A TCP port kept for a server in another process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace baton {

// Holds a socket that is bound but does not listen. The kernel then hands the port to nobody who
// asks for a free one, while a server that names it, with SO_REUSEADDR, can still listen there.
// So there is no moment, even across a restart of that server, in which the port is lost.
class ReservedPort {
 public:
  // Port 0 takes a free one. Fails if something listens there, or if `host` is not this machine.
  static absl::StatusOr<std::unique_ptr<ReservedPort>> Reserve(const std::string& host, int port);

  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  int port() const { return port_; }
  // "host:port" for a client on this machine, so loopback in place of a wildcard.
  const std::string& address() const { return address_; }
  // Whether only this machine can reach it.
  bool is_loopback() const { return is_loopback_; }
  // Whether a server accepts connections there.
  bool HasListener() const;

 private:
  explicit ReservedPort(int socket) : socket_(socket) {}

  const int socket_;
  int port_ = 0;
  bool is_loopback_ = false;
  std::string address_;
};

// The two ports of one Baton process.
struct ServerPorts {
  std::unique_ptr<ReservedPort> http;
  std::unique_ptr<ReservedPort> grpc;

  // An error names --port or --grpc-port.
  static absl::StatusOr<ServerPorts> Reserve(const std::string& host = "127.0.0.1", int port = 0,
                                             int grpc_port = 0);

  // "http://host:port".
  std::string url() const { return "http://" + http->address(); }
  // The flags that make a process listen on them.
  std::vector<std::string> Flags() const;
};

}  // namespace baton
