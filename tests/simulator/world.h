// Virtual time: one queue of events, and the processes that they happen to.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <ostream>
#include <queue>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "tests/simulator/random.h"

namespace baton::sim {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// Since the run began. No process can read it: each has a clock of its own.
using Time = Duration;
using Task = absl::AnyInvocable<void()>;

class Process;

class World {
 public:
  // `trace` may be null.
  World(uint64_t seed, std::ostream* trace) : random_(seed), trace_(trace) {}

  Time now() const { return now_; }
  Random& random() { return random_; }
  int64_t events() const { return events_; }

  // Events for the same time run in the order given. One with an owner waits while that process is
  // frozen, and is dropped if it has died.
  void At(Time time, Process* owner, Task task);
  // Hands the running event to `owner`, in the same place in the order.
  void Forward(Process* owner, Task task);
  // Runs the events up to `limit`, or until a check fails.
  void RunUntil(Time limit);

  // About `usual`, but a hundred times that in one of `stall_odds` cases.
  Duration Delay(Duration usual);
  void set_stall_odds(int odds) { stall_odds_ = odds; }  // 0 is never.

  // The first failure ends the run.
  void Fail(std::string_view who, std::string_view what);
  const std::string& failure() const { return failure_; }

  bool tracing() const { return trace_ != nullptr; }
  template <typename... Parts>
  void Trace(std::string_view who, const Parts&... parts) {
    if (tracing()) WriteTrace(who, absl::StrCat(parts...));
  }

 private:
  struct Event {
    Time time;
    Time due;  // Earlier than `time` after a freeze, which so keeps the order of what it holds up.
    uint64_t order;
    Process* owner;
    size_t task;

    bool operator>(const Event& other) const {
      return std::tie(time, due, order) > std::tie(other.time, other.due, other.order);
    }
  };

  size_t Store(Task task);
  void Run(Event event);
  void WriteTrace(std::string_view who, std::string_view text);

  Random random_;
  std::ostream* const trace_;
  Time now_{};
  int64_t events_ = 0;
  int stall_odds_ = 0;
  std::string failure_;
  uint64_t next_order_ = 0;
  uint64_t running_order_ = 0;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> queue_;
  std::vector<Task> tasks_;  // Apart from the queue, whose entries move often.
  std::vector<size_t> free_tasks_;
};

// A thread, or one direction of a connection: what enters it leaves in order.
class Lane {
 public:
  Time NoEarlierThan(Time time) { return last_ = std::max(last_, time); }

 private:
  Time last_{};
};

// One life of one program. It outlives its death, so that events may point to it.
class Process {
 public:
  // Two processes' clocks differ in rate by less than this factor.
  static constexpr double kMaxDrift = 1.03;

  // Draws the offsets and the rate of its clocks.
  Process(World& world, std::string address);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  virtual ~Process() = default;

  World& world() const { return world_; }
  const std::string& address() const { return address_; }
  bool alive() const { return alive_; }

  Instant Now() const;
  void After(Duration delay, Task task) { world_.At(world_.now() + delay, this, std::move(task)); }
  // As EventLoop's.
  void Post(Task task);
  void Repeat(Duration period, Task task);

  void Freeze(Time until) { frozen_until_ = std::max(frozen_until_, until); }
  void StepWallClock(double seconds) { wall_offset_ += seconds; }
  void Die() { alive_ = false; }

  void Fail(std::string_view what) const { world_.Fail(address_, what); }
  template <typename... Parts>
  void Trace(const Parts&... parts) const {
    world_.Trace(address_, parts...);
  }

 private:
  friend class World;

  // Checks the process's invariants, after each of its events.
  virtual void Audit() {}
  void RunTimer(Duration period, size_t timer);

  World& world_;
  const std::string address_;
  const Duration steady_offset_;
  const double rate_;
  double wall_offset_;
  bool alive_ = true;
  Time frozen_until_{};
  Lane loop_;
  std::vector<Task> timers_;
};

}  // namespace baton::sim
