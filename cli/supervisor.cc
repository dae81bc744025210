#include "cli/supervisor.h"

#include <chrono>
#include <csignal>
#include <optional>
#include <span>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(50);
// For a child that has nothing left to finish. A frozen one is then killed.
constexpr Duration kStopLimit = std::chrono::seconds(5);

Deadline Now() { return std::chrono::steady_clock::now(); }

}  // namespace

absl::StatusOr<pid_t> Supervisor::Start(std::string name, Command command, const ReservedPort& port,
                                        Streams streams) {
  // Otherwise Ctrl-C would reach the nodes while the router still needs them.
  command.own_session = true;
  ASSIGN_OR_RETURN(std::unique_ptr<Child> child, Child::Start(command, streams));
  members_.push_back(
      {std::move(name), std::move(command), &port, std::move(streams), std::move(child), Now()});
  return members_.back().child->pid();
}

absl::Status Supervisor::Run(const std::function<bool()>& all_up) {
  absl::Status status = Watch(all_up);
  if (status.ok() && was_up_) status = DrainFront();
  StopAll();
  return status;
}

absl::Status Supervisor::Watch(const std::function<bool()>& all_up) {
  while (!stop_.Wait(kTick)) {
    for (Member& member : members_) {
      const absl::Status status = Tend(member);
      // A service manager may signal every process, and a child may act on that first.
      if (!status.ok()) return stop_.Wait(kTick) ? absl::OkStatus() : status;
    }
    was_up_ = was_up_ || all_up();
  }
  return absl::OkStatus();
}

absl::Status Supervisor::DrainFront() {
  const std::unique_ptr<Child>& front = members_.back().child;
  if (front == nullptr) return absl::OkStatus();
  front->Signal(SIGTERM);
  const Deadline deadline = Now() + drain_timeout_ + kStopLimit;
  while (!front->Wait(kTick).has_value() && Now() < deadline) {
    for (Member& member : std::span(members_).first(members_.size() - 1)) {
      RETURN_IF_ERROR(Tend(member));
    }
  }
  members_.pop_back();
  return absl::OkStatus();
}

void Supervisor::StopAll() {
  std::erase_if(members_, [](const Member& member) { return member.child == nullptr; });
  for (Member& member : members_) member.child->Signal(SIGTERM);
  const Deadline deadline = Now() + kStopLimit;
  for (Member& member : members_) member.child->Wait(deadline - Now());
  members_.clear();
}

absl::Status Supervisor::Tend(Member& member) {
  if (member.child == nullptr) {
    if (Now() < member.start_time) return absl::OkStatus();
    ASSIGN_OR_RETURN(member.child, Child::Start(member.command, member.streams));
    LOG(INFO) << "restarted " << member.name << " as pid " << member.child->pid();
    return absl::OkStatus();
  }
  const std::optional<Exit> exit = member.child->Wait();
  if (!exit.has_value()) {
    member.served = member.served || member.port->HasListener();
    return absl::OkStatus();
  }
  member.child = nullptr;
  const std::string what = absl::StrCat(member.name, " ", exit->Describe());
  if (!was_up_) return absl::AbortedError(what);
  const std::optional<Duration> delay =
      member.restarts.OnExit(std::exchange(member.served, false), Now() - member.start_time);
  if (!delay.has_value()) {
    return absl::AbortedError(absl::StrCat(what, ", and has failed to start ",
                                           RestartPolicy::kMaxFailedStarts, " times in a row"));
  }
  LOG(WARNING) << what << ": restarting it in " << ToSeconds(*delay) << " s";
  member.start_time = Now() + *delay;
  return absl::OkStatus();
}

}  // namespace baton
