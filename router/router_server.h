// The router process: the public APIs in front of prefill and decode nodes.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/security/options.h"
#include "router/resolver.h"
#include "router/routing_options.h"
#include "router/serving_options.h"

namespace baton {

struct RouterOptions : RoutingOptions, ServingOptions {
  std::string host = "127.0.0.1";
  int port = 8000;  // HTTP. For either port, 0 takes a free one.
  int grpc_port = 50051;
  KeySource api_keys;  // With none, anyone may call.
  TlsFiles tls;        // For both ports.
  // A gRPC client is told to connect anew after about this long. Its open calls go on. 0 is never.
  Duration grpc_max_connection_age{};
  // A client that falls this far behind, beyond what its connection buffers, loses its request.
  size_t max_unsent_bytes = 4 << 20;
  // An HTTP reply that is not streamed is given up at this size. A stream may also be this far
  // behind on echoes, which come in bursts.
  size_t max_reply_bytes = 256 << 20;
  // A gRPC call is cancelled once its reply has ended and its client takes none of it for this
  // long.
  Duration unread_timeout = std::chrono::seconds(60);
  Resolver resolver = ResolveWithSystem;
};

// Thread-safe.
class RouterServer {
 public:
  // Reads the checkpoint's small files and listens. Does not wait for any node.
  static absl::StatusOr<std::unique_ptr<RouterServer>> Start(const RouterOptions& options);

  // Ends the open requests with UNAVAILABLE.
  ~RouterServer();

  // Goes unready at once, accepts requests for `drain_delay`, and returns when all have ended and
  // their clients have been sent everything. Those that are open after `drain_timeout` end with
  // UNAVAILABLE.
  void Drain();

  // Whether a decode node takes requests and the router does not drain.
  bool ready() const;
  // Whether every name has an address, and every node takes requests.
  bool all_nodes_up() const;

  int port() const;
  int grpc_port() const;

 private:
  struct Parts;

  explicit RouterServer(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace baton
