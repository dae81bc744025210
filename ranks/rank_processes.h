// The other ranks of a node, as children of rank 0, which talks to them and watches them.
//
// A step cannot end without every rank, and a collective cannot be taken back. So once a rank has
// failed, died, frozen or stalled, this logs which, kills them all and ends the process with status
// 1. That holds from the start, while they load.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "ranks/board.h"
#include "ranks/vigil.h"

namespace baton {

// The first message to a rank, on its standard input, which is a socket.
struct Enlistment {
  int rank = 0;
  int ranks = 0;
  // Descriptors that it has inherited.
  int board = -1;
  int handoff_socket = -1;
};

class RankProcesses {
 public:
  struct Options {
    std::vector<Command> commands;  // For ranks 1, 2, ...
    std::vector<int> inherited;     // Further descriptors for all of them.
    Duration stall_timeout{};
  };

  // The ranks die with the calling thread.
  static absl::StatusOr<std::unique_ptr<RankProcesses>> Start(const Options& options);
  // Kills them, and logs nothing.
  ~RankProcesses() { watch_.Stop(); }

  // Rank 0 included.
  int size() const { return board_.size(); }
  BoardEntry& own_entry() { return board_[0]; }
  // A second socket to each of ranks 1, 2, ..., which nothing here uses.
  std::vector<int> handoff_sockets() const;

  // These are for one thread at a time.
  void Send(int rank, std::string_view message);
  void Broadcast(std::string_view message);
  std::string Receive(int rank);
  // While this is set, the ranks owe progress.
  void set_in_step(bool in_step) { in_step_ = in_step; }

  // For an error that the loss of a rank may have caused, which is then what the log names.
  [[noreturn]] void EndAfter(int rank, const absl::Status& error);

 private:
  struct Member {
    Descriptor socket;
    Descriptor handoff_socket;
    std::unique_ptr<Child> child;
  };

  RankProcesses(const Board& board, Duration stall_timeout);

  absl::Status Add(const Command& command, int board, std::vector<int> inherited);
  void Tick();
  absl::Status Check();
  // With `mutex_` held.
  [[noreturn]] void End(const absl::Status& reason);

  const Board board_;
  const Duration stall_timeout_;
  std::atomic<bool> in_step_ = false;
  std::mutex mutex_;  // Over the children and the vigil, so that the end has one reason.
  Vigil vigil_;
  std::vector<Member> members_;  // Ranks 1, 2, ...
  EventLoop watch_{"baton-ranks"};
};

}  // namespace baton
