// The children of `baton serve`: it starts them, restarts them and stops them in order.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/child.h"
#include "cli/reserved_port.h"
#include "cli/restart_policy.h"
#include "cli/stop_request.h"

namespace baton {

// Takes over the stop signals. For the main thread, whose end kills the children.
class Supervisor {
 public:
  // Each child ends itself within `drain_timeout` of a SIGTERM.
  explicit Supervisor(Duration drain_timeout) : drain_timeout_(drain_timeout) {}

  // The child has started once it listens on `port`, which must outlast Run().
  // The last child to be started is the front, which needs the others for as long as it drains.
  absl::StatusOr<pid_t> Start(std::string name, Command command, const ReservedPort& port,
                              Streams streams = {});

  // Polls `all_up` until that returns true. A child that ends before then is an error, which names
  // it. One that ends later is restarted, and is an error only if it can no longer start. A stop
  // signal drains the front and returns OK. Either way no child is left.
  absl::Status Run(const std::function<bool()>& all_up);

 private:
  struct Member {
    std::string name;
    Command command;
    const ReservedPort* port;
    Streams streams;
    std::unique_ptr<Child> child;  // Null while it waits to be restarted.
    Deadline start_time;           // Of this run, or else of the next.
    bool served = false;           // In this run.
    RestartPolicy restarts;
  };

  absl::Status Watch(const std::function<bool()>& all_up);
  absl::Status DrainFront();
  void StopAll();
  // Notices the member's end, or restarts it when that is due.
  absl::Status Tend(Member& member);

  const Duration drain_timeout_;
  std::vector<Member> members_;
  bool was_up_ = false;
  StopRequest stop_;
};

}  // namespace baton
