#include "ranks/rank_processes.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/socket_messages.h"
#include "base/status.h"
#include "ranks/codec.h"
#include "ranks/socket_pair.h"

namespace baton {
namespace {

// For a process whose sockets have closed, or that was killed, to be gone.
constexpr Duration kExitLimit = std::chrono::seconds(2);

}  // namespace

absl::StatusOr<std::unique_ptr<RankProcesses>> RankProcesses::Start(const Options& options) {
  const int ranks = static_cast<int>(options.commands.size()) + 1;
  ASSIGN_OR_RETURN(const Descriptor memory, Board::NewMemory(ranks));
  ASSIGN_OR_RETURN(const Board board, Board::Map(memory.get(), ranks));
  std::unique_ptr<RankProcesses> self(new RankProcesses(board, options.stall_timeout));
  for (const Command& command : options.commands) {
    RETURN_IF_ERROR(self->Add(command, memory.get(), options.inherited));
  }
  self->watch_.Repeat(Vigil::kTick, [processes = self.get()] { processes->Tick(); });
  return self;
}

RankProcesses::RankProcesses(const Board& board, Duration stall_timeout)
    : board_(board), stall_timeout_(stall_timeout), vigil_(board) {}

absl::Status RankProcesses::Add(const Command& command, int board, std::vector<int> inherited) {
  ASSIGN_OR_RETURN(SocketPair main, SocketPair::Make());
  ASSIGN_OR_RETURN(SocketPair handoff, SocketPair::Make());
  const Enlistment enlistment{.rank = static_cast<int>(members_.size()) + 1,
                              .ranks = size(),
                              .board = board,
                              .handoff_socket = handoff.theirs.get()};
  RETURN_IF_ERROR(SendMessage(main.ours.get(), Encode(enlistment)));
  inherited.insert(inherited.end(), {enlistment.board, enlistment.handoff_socket});
  ASSIGN_OR_RETURN(
      std::unique_ptr<Child> child,
      Child::Start(command, {.input = main.theirs.get(), .others = std::move(inherited)}));
  LOG(INFO) << "rank " << enlistment.rank << " is pid " << child->pid();
  members_.push_back({std::move(main.ours), std::move(handoff.ours), std::move(child)});
  return absl::OkStatus();
}

std::vector<int> RankProcesses::handoff_sockets() const {
  std::vector<int> sockets(members_.size());
  std::ranges::transform(members_, sockets.begin(),
                         [](const Member& member) { return member.handoff_socket.get(); });
  return sockets;
}

void RankProcesses::Send(int rank, std::string_view message) {
  const absl::Status sent = SendMessage(members_[rank - 1].socket.get(), message);
  if (!sent.ok()) EndAfter(rank, sent);
}

void RankProcesses::Broadcast(std::string_view message) {
  for (int rank = 1; rank < size(); ++rank) Send(rank, message);
}

std::string RankProcesses::Receive(int rank) {
  absl::StatusOr<std::string> message = ReceiveMessage(members_[rank - 1].socket.get());
  if (!message.ok()) EndAfter(rank, message.status());
  return *std::move(message);
}

void RankProcesses::EndAfter(int rank, const absl::Status& error) {
  std::this_thread::sleep_for(kExitLimit);
  const std::lock_guard lock(mutex_);
  End(Annotate(error, absl::StrCat("rank ", rank)));
}

void RankProcesses::Tick() {
  own_entry().Beat();
  const std::lock_guard lock(mutex_);
  if (const absl::Status well = Check(); !well.ok()) End(well);
}

// A death comes first, because the others' errors may follow from it.
absl::Status RankProcesses::Check() {
  for (int rank = 1; rank < size(); ++rank) {
    const std::optional<Exit> exit = members_[rank - 1].child->Wait();
    if (exit && !board_[rank].failure()) {
      return absl::AbortedError(absl::StrCat("rank ", rank, " ", exit->Describe()));
    }
  }
  for (int rank = 1; rank < size(); ++rank) {
    if (const std::optional<std::string> failure = board_[rank].failure()) {
      return absl::AbortedError(absl::StrCat("rank ", rank, ": ", *failure));
    }
    RETURN_IF_ERROR(vigil_.CheckAlive(rank));
  }
  RETURN_IF_ERROR(vigil_.CheckJoined());
  return vigil_.CheckProgress(in_step_, stall_timeout_);
}

void RankProcesses::End(const absl::Status& reason) {
  LOG(ERROR) << "ending the node: " << reason.message();
  for (const Member& member : members_) member.child->Signal(SIGKILL);
  // Where this process is a container's first, nobody else would collect them.
  const Deadline deadline = std::chrono::steady_clock::now() + kExitLimit;
  for (const Member& member : members_) {
    member.child->Wait(deadline - std::chrono::steady_clock::now());
  }
  std::_Exit(1);
}

}  // namespace baton
