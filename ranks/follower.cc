#include "ranks/follower.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/log.h"
#include "backend/cuda/nccl_collectives.h"
#include "base/socket_messages.h"
#include "base/status.h"
#include "ranks/shared_steps.h"

namespace baton {
namespace {

// No destructor runs, since a device's may wait for a collective that never ends.
[[noreturn]] void Leave(int status) { std::_Exit(status); }

void Send(std::string_view message) {
  if (!SendMessage(STDIN_FILENO, message).ok()) Leave(0);
}

std::string Receive() {
  absl::StatusOr<std::string> message = ReceiveMessage(STDIN_FILENO);
  if (!message.ok()) Leave(0);
  return *std::move(message);
}

PoolPlan AgreeOnPool(PoolPlan own) {
  Send(Encode(own));
  return Decode<PoolPlan>(Receive());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Follower>> Follower::Join() {
  const absl::StatusOr<std::string> first = ReceiveMessage(STDIN_FILENO);
  if (!first.ok() || first->size() != sizeof(Enlistment)) {
    return absl::FailedPreconditionError(
        "only a node can start its ranks: see --tensor-parallel-size of `baton serve`");
  }
  const auto enlistment = Decode<Enlistment>(*first);
  ASSIGN_OR_RETURN(const Board board, Board::Map(enlistment.board, enlistment.ranks));
  std::unique_ptr<Follower> follower(new Follower(enlistment, board));
  if (const absl::Status loaded = follower->Load(); !loaded.ok()) follower->Fail(loaded);
  return follower;
}

Follower::Follower(const Enlistment& enlistment, const Board& board)
    : enlistment_(enlistment), leader_(getppid()), board_(board), vigil_(board) {
  watch_.Repeat(Vigil::kTick, [this] { Tick(); });
}

absl::Status Follower::Load() {
  setup_ = Decode<RankSetup>(Receive());
  if (setup_.device.is_gpu) SetUpNcclEnvironment(setup_.device.shares_gpu);
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(setup_.checkpoint));
  ASSIGN_OR_RETURN(runner_, LoadRank(checkpoint, setup_, rank(), board_[rank()], AgreeOnPool));
  return absl::OkStatus();
}

void Follower::Follow() {
  Send(Encode(RankReport{runner_->backend().numerics(), runner_->tensor_digests()}));
  SharedSteps steps(*runner_, board_[rank()]);
  while (true) {
    if (const std::string message = Receive(); message != kWaitMessage) {
      steps.Launch(message, [](int /*layer*/) {});
      continue;
    }
    const absl::StatusOr<std::vector<Sample>> samples = steps.Wait();
    if (!samples.ok()) Fail(Annotate(samples.status(), "the device failed"));
    Send(SamplesMessage(*samples));
  }
}

void Follower::Fail(const absl::Status& error) {
  board_[rank()].Fail(error.message());
  Leave(1);
}

void Follower::Tick() {
  board_[rank()].Beat();
  if (rank() != 1) return;
  const absl::Status alive = vigil_.CheckAlive(0);
  if (alive.ok()) return;
  LOG(ERROR) << "ending the node: " << alive.message();
  // While it is this process's parent, its id is nobody else's. Every rank dies with it.
  if (getppid() == leader_) kill(leader_, SIGKILL);
  Leave(1);
}

}  // namespace baton
