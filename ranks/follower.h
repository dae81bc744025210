// A rank other than 0, in a process that GroupRunner has started. It loads its share of the model
// and runs the steps that rank 0 sends.
//
// It leaves only by ending the process: silently once rank 0 has gone, and after an error of its
// own through rank 0, so that the log has it once. If rank 0 freezes, rank 1 kills it.
#pragma once

#include <sys/types.h>

#include <memory>

#include "absl/status/statusor.h"
#include "base/event_loop.h"
#include "ranks/rank_processes.h"
#include "ranks/rank_setup.h"
#include "ranks/vigil.h"

namespace baton {

class Follower {
 public:
  // Returns with the model loaded. An error means that no node has started this process.
  static absl::StatusOr<std::unique_ptr<Follower>> Join();

  int rank() const { return enlistment_.rank; }
  int handoff_socket() const { return enlistment_.handoff_socket; }
  const RankSetup& setup() const { return setup_; }
  ModelRunner& runner() { return *runner_; }

  // The node turns ready only after this call.
  [[noreturn]] void Follow();
  [[noreturn]] void Fail(const absl::Status& error);

 private:
  Follower(const Enlistment& enlistment, const Board& board);

  absl::Status Load();
  void Tick();

  const Enlistment enlistment_;
  const pid_t leader_;
  const Board board_;
  Vigil vigil_;
  RankSetup setup_;
  std::unique_ptr<ModelRunner> runner_;
  EventLoop watch_{"baton-ranks"};
};

}  // namespace baton
