#include "tests/simulator/world.h"

#include <utility>

#include "absl/strings/str_format.h"

namespace baton::sim {

void World::At(Time time, Process* owner, Task task) {
  queue_.push({time, time, next_order_++, owner, Store(std::move(task))});
}

void World::Forward(Process* owner, Task task) {
  queue_.push({now_, now_, running_order_, owner, Store(std::move(task))});
}

size_t World::Store(Task task) {
  if (free_tasks_.empty()) {
    tasks_.push_back(std::move(task));
    return tasks_.size() - 1;
  }
  const size_t index = free_tasks_.back();
  free_tasks_.pop_back();
  tasks_[index] = std::move(task);
  return index;
}

void World::RunUntil(Time limit) {
  while (failure_.empty() && !queue_.empty() && queue_.top().time <= limit) {
    const Event event = queue_.top();
    queue_.pop();
    Run(event);
  }
  if (failure_.empty()) now_ = std::max(now_, limit);
}

void World::Run(Event event) {
  now_ = event.time;
  Process* owner = event.owner;
  if (owner != nullptr && owner->alive_ && owner->frozen_until_ > now_) {
    event.time = owner->frozen_until_;
    return queue_.push(event);
  }
  Task task = std::move(tasks_[event.task]);
  free_tasks_.push_back(event.task);
  if (owner != nullptr && !owner->alive_) return;
  ++events_;
  running_order_ = event.order;
  task();
  if (owner != nullptr && owner->alive_) owner->Audit();
}

Duration World::Delay(Duration usual) {
  if (stall_odds_ > 0 && random_.OneIn(stall_odds_)) usual *= 100;
  return random_.Between(usual / 4, usual * 2);
}

void World::Fail(std::string_view who, std::string_view what) {
  if (!failure_.empty()) return;
  failure_ = absl::StrFormat("at %.6f s, %s: %s", ToSeconds(now_), who, what);
  Trace(who, "FAILED: ", what);
}

void World::WriteTrace(std::string_view who, std::string_view text) {
  // Flushed, because a failed CHECK in the code under test ends the program.
  *trace_ << absl::StrFormat("%10.6f %-10s %s", ToSeconds(now_), who, text) << '\n' << std::flush;
}

Process::Process(World& world, std::string address)
    : world_(world),
      address_(std::move(address)),
      steady_offset_(world.random().Between(0s, 1'000'000s)),
      rate_(1 + world.random().Between(-100, 100) * 1e-4),
      wall_offset_(1.8e9 + world.random().Between(-3600, 3600)) {}

Instant Process::Now() const {
  const auto elapsed = std::chrono::duration_cast<Duration>(world_.now() * rate_);
  return {Deadline(steady_offset_ + elapsed), wall_offset_ + ToSeconds(elapsed)};
}

void Process::Post(Task task) {
  world_.At(loop_.NoEarlierThan(world_.now() + world_.Delay(100us)), this, std::move(task));
}

void Process::Repeat(Duration period, Task task) {
  timers_.push_back(std::move(task));
  After(0s, [this, period, timer = timers_.size() - 1] { RunTimer(period, timer); });
}

void Process::RunTimer(Duration period, size_t timer) {
  timers_[timer]();
  After(period, [this, period, timer] { RunTimer(period, timer); });
}

}  // namespace baton::sim
