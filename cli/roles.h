// `baton router`, `baton prefill` and `baton decode`: one role in this process.
#pragma once

#include "absl/status/status.h"
#include "cli/node_role.h"
#include "cli/process_options.h"
#include "kvtransfer/transfer.h"
#include "node/node_options.h"
#include "router/router_server.h"

namespace baton {

struct NodeCommand {
  NodeRole role = NodeRole::kDecode;
  NodeOptions options;
  TransportChoice transport = TransportChoice::kAuto;
  ProcessOptions process;
};

struct RouterCommand : RouterOptions {
  ProcessOptions process;
};

// Both serve until a stop signal, and then drain. An error is the reason why they could not start.
absl::Status RunNode(const NodeCommand& command);
// Writes one line to standard output, when every node is first up. `baton serve` waits for it.
absl::Status RunRouter(const RouterOptions& options);

}  // namespace baton
