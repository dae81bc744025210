// A SendingNode that can be killed or frozen. Real NCCL needs its two ends in two processes and its
// double needs them in one, so the node is either a child process or a part of this one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/synchronization/notification.h"
#include "kvtransfer/testing/test_nodes.h"

namespace baton::handoff {

// The first thing that main() does. In a child it serves the parent's calls and never returns.
void ServeIfSendingPeer(int argc, char** argv);

class SendingPeer {
 public:
  // A child process, unless the options hold a double of NCCL. Port 0 takes a free one.
  SendingPeer(const LinkOptions& options, int port);
  // Kills a child without warning.
  ~SendingPeer();

  // As SendingNode's. The blocks are SomeBlocks(first_block, blocks).
  void Begin(TransferId id, LinkEpoch link, BlockId first_block, int blocks);
  void Compute(TransferId id, int blocks, int layers);
  void Cancel(TransferId id);
  void Close();
  absl::StatusCode AwaitDone(TransferId id);

  // The node falls silent for good, with its connections open.
  void Freeze();

  int port() const { return port_; }
  std::string address() const { return JoinHostPort("127.0.0.1", port_); }

  struct Command;

 private:
  void Spawn(const LinkOptions& options, int port);
  int64_t Call(const Command& command);

  absl::Notification thaw_;
  std::unique_ptr<SendingNode> node_;
  pid_t child_ = 0;
  int socket_ = -1;  // The child's standard input.
  int port_ = 0;
};

}  // namespace baton::handoff
