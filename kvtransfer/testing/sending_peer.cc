#include "kvtransfer/testing/sending_peer.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "kvtransfer/testing/ipc_double.h"

namespace baton::handoff {

struct SendingPeer::Command {
  enum Kind : uint8_t { kPort, kBegin, kCompute, kCancel, kClose, kAwaitDone };

  Kind kind;
  TransferId id;
  LinkEpoch link;
  BlockId first_block;
  int blocks;
  int layers;
};

namespace {

using Command = SendingPeer::Command;

constexpr std::string_view kChildFlag = "--sending-peer";

int64_t Execute(SendingNode& node, const Command& command) {
  switch (command.kind) {
    case Command::kPort:
      return node.port();
    case Command::kAwaitDone:
      return node.AwaitDone(command.id).status.raw_code();
    case Command::kBegin:
      node.Begin(command.id, command.link, SomeBlocks(command.first_block, command.blocks));
      break;
    case Command::kCompute:
      node.Compute(command.id, command.blocks, command.layers);
      break;
    case Command::kCancel:
      node.Cancel(command.id);
      break;
    case Command::kClose:
      node.Close();
      break;
  }
  return 0;
}

// NCCL refuses two ranks on one GPU unless they seem to be on two hosts.
void PoseAsHost(const char* name) {
  setenv("NCCL_HOSTID", name, /*overwrite=*/1);
  setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/1);
  setenv("NCCL_IB_DISABLE", "1", /*overwrite=*/1);
}

}  // namespace

void ServeIfSendingPeer(int argc, char** argv) {
  const bool is_child = argc == 7 && argv[1] == kChildFlag;
  PoseAsHost(is_child ? "sender" : "receiver");
  if (!is_child) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  IpcDouble ipc;
  LinkOptions options = TestOptions(static_cast<TransportChoice>(std::stoi(argv[2])), argv[3]);
  options.drafter = argv[5];
  if (std::stoi(argv[6]) != 0) options.ipc = &ipc;
  SendingNode node(options, std::stoi(argv[4]));
  Command command{};
  while (recv(STDIN_FILENO, &command, sizeof command, MSG_WAITALL) == sizeof command) {
    const int64_t answer = Execute(node, command);
    send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL);
  }
  _exit(0);
}

SendingPeer::SendingPeer(const LinkOptions& options, int port) {
  if (options.nccl == SystemNccl()) {
    Spawn(options, port);
  } else {
    node_ = std::make_unique<SendingNode>(options, port);
  }
  port_ = static_cast<int>(Call({.kind = Command::kPort}));
}

void SendingPeer::Spawn(const LinkOptions& options, int port) {
  int sockets[2];
  PCHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0);
  std::vector<std::string> words = {"/proc/self/exe",
                                    std::string(kChildFlag),
                                    std::to_string(static_cast<int>(options.transport)),
                                    options.gpu_uuid,
                                    std::to_string(port),
                                    options.drafter,
                                    options.ipc == SystemIpc() ? "0" : "1"};
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, sockets[1], STDIN_FILENO);
  CHECK_EQ(posix_spawn(&child_, argv[0], &files, nullptr, argv.data(), environ), 0);
  posix_spawn_file_actions_destroy(&files);
  close(sockets[1]);
  socket_ = sockets[0];
}

SendingPeer::~SendingPeer() {
  thaw_.Notify();
  if (node_ != nullptr) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
  close(socket_);
}

int64_t SendingPeer::Call(const Command& command) {
  if (node_ != nullptr) return Execute(*node_, command);
  int64_t answer = 0;
  send(socket_, &command, sizeof command, MSG_NOSIGNAL);
  CHECK(recv(socket_, &answer, sizeof answer, MSG_WAITALL) == sizeof answer) << "the peer died";
  return answer;
}

void SendingPeer::Begin(TransferId id, LinkEpoch link, BlockId first_block, int blocks) {
  Call({Command::kBegin, id, link, first_block, blocks});
}

void SendingPeer::Compute(TransferId id, int blocks, int layers) {
  Call({.kind = Command::kCompute, .id = id, .blocks = blocks, .layers = layers});
}

void SendingPeer::Cancel(TransferId id) { Call({Command::kCancel, id}); }

void SendingPeer::Close() { Call({Command::kClose}); }

absl::StatusCode SendingPeer::AwaitDone(TransferId id) {
  return static_cast<absl::StatusCode>(Call({Command::kAwaitDone, id}));
}

void SendingPeer::Freeze() {
  if (node_ != nullptr) {
    node_->loop().Post([this] { thaw_.WaitForNotification(); });
  } else {
    kill(child_, SIGSTOP);
    waitpid(child_, nullptr, WUNTRACED);
  }
}

}  // namespace baton::handoff
