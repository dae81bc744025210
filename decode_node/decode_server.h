// A running decode node: DecodeRole connected to the engine, gRPC and the handoff.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kvtransfer/transfer.h"
#include "node/node_options.h"

namespace baton {

class DecodeServer {
 public:
  // Answers /health at once, and returns when the model is loaded and the node is ready.
  static absl::StatusOr<std::unique_ptr<DecodeServer>> Start(const NodeOptions& options,
                                                             TransportChoice transport);

  // Turns unready, and returns once every request has finished or been handed back to its caller,
  // within the drain timeout. Thread-safe.
  virtual void Drain() = 0;

  // Cuts off the open requests.
  virtual ~DecodeServer() = default;
};

}  // namespace baton
