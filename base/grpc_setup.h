// The settings that every gRPC server and channel in Baton shares.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/header_lookup.h"
#include "base/security/options.h"

namespace grpc {
class Channel;
class ChannelArguments;
class Server;
class ServerCredentials;
class Service;
}  // namespace grpc

namespace baton {

class ApiKeys;
class TlsIdentity;

// "host:port", with an IPv6 host in brackets.
std::string JoinHostPort(const std::string& host, int port);

// From now on GrpcServer::Start() and Dial() in this process use mutual TLS: both ends must have a
// certificate from `files.ca`, and names in it do not matter. Empty `files` turn it off. Errors are
// TlsIdentity::Load()'s. Call it before any server or channel exists.
absl::Status UseClusterTls(const TlsFiles& files);

struct PublicGrpcOptions {
  // Every call but the health service's then needs a key, and fails before its handler without.
  std::shared_ptr<const ApiKeys> api_keys;
  // Hears of each such call, on gRPC's threads. `method` is the client's text.
  std::function<void(std::string_view method, HeaderLookup metadata)> on_refused;
  std::shared_ptr<TlsIdentity> tls;
  // A client is told to connect anew after about this long. Its open calls go on. 0 is never.
  Duration max_connection_age{};
};

// A listening server with the standard health service and reflection. Thread-safe.
class GrpcServer {
 public:
  // For the other roles. Port 0 takes a free one. The services must outlive the server. Health
  // starts as NOT_SERVING.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(
      const std::string& host, int port, const std::vector<grpc::Service*>& services);
  // The same for clients.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> StartPublic(
      const std::string& host, int port, const std::vector<grpc::Service*>& services,
      const PublicGrpcOptions& options);

  // Cancels the open calls and waits for their handlers.
  ~GrpcServer();

  int port() const { return port_; }

  // Sets the health of the whole server and of `service`, a full name, if one is given.
  void SetServing(bool serving, const std::string& service = "");

 private:
  GrpcServer(std::unique_ptr<grpc::Server> server, int port);

  static absl::StatusOr<std::unique_ptr<GrpcServer>> Listen(
      const std::string& host, int port, const std::vector<grpc::Service*>& services,
      std::shared_ptr<grpc::ServerCredentials> credentials, Duration max_connection_age);

  std::unique_ptr<grpc::Server> server_;
  int port_;
};

// They give a channel a connection of its own, so that bulk bytes never queue ahead of tokens, and
// make it ignore proxy variables, which are meant for the hub.
grpc::ChannelArguments SharedChannelArguments();

// A channel to another role.
std::shared_ptr<grpc::Channel> Dial(const std::string& address);

}  // namespace baton
