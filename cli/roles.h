// `baton router`, `baton prefill` and `baton decode`: one role in this process.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "cli/node_role.h"
#include "cli/process_options.h"
#include "kvtransfer/transfer.h"
#include "node/node_options.h"
#include "router/router_server.h"

namespace baton {

struct NodeCommand {
  std::string LogName() const { return options.name.empty() ? RoleName(role) : options.name; }

  NodeRole role = NodeRole::kDecode;
  NodeOptions options;
  TransportChoice transport = TransportChoice::kAuto;
  ProcessOptions process;
};

// One of a node's other ranks. The node starts it, and tells it the rest over a socket.
struct RankCommand {
  std::string node_name;
  int rank = 0;
  ProcessOptions process;
};

struct RouterCommand : RouterOptions {
  ProcessOptions process;
};

// Both serve until a stop signal, and then drain. An error is the reason why they could not start.
absl::Status RunNode(const NodeCommand& command);
// Writes one line to standard output, when every node is first up. `baton serve` waits for it.
absl::Status RunRouter(const RouterOptions& options);
// Ignores stop signals, which are for its node. Returns only if no node has started it.
absl::Status RunRank();

}  // namespace baton
