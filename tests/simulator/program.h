// What the simulated router and nodes have in common.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simulator/model.h"
#include "tests/simulator/network.h"
#include "tests/simulator/outcome.h"
#include "tests/simulator/scenario.h"

namespace baton::sim {

// One run's surroundings. They outlive all else in it.
struct Environment {
  Environment(uint64_t seed, Plant planted, std::ostream* trace)
      : world(seed, trace), plant(planted) {}

  Random& random() { return world.random(); }
  void Reach(std::string_view path, int64_t times = 1) { coverage[path] += times; }

  World world;
  const Plant plant;
  const Scenario scenario = Scenario::Draw(world.random());
  Network network{world, scenario.latency};
  std::vector<const Runner*> shared_pools;  // By IPC handle.
  Coverage coverage;
  // What has happened so far that may excuse a request's error.
  bool had_drain = false;
  bool had_failure = false;
};

class Program : public Process {
 public:
  Program(Environment& env, std::string address, Duration drain_timeout)
      : Process(env.world, std::move(address)), env_(env), drain_timeout_(drain_timeout) {}

  Environment& env() const { return env_; }
  bool draining() const { return exit_due_.has_value(); }
  void set_on_exit(std::function<void()> on_exit) { on_exit_ = std::move(on_exit); }

  // SIGKILL and SIGTERM.
  void Kill() { Exit(/*crashed=*/true); }
  void Terminate();

  // What it still holds or counts of requests, or nothing.
  virtual std::string Leftovers() = 0;

 protected:
  // Calls Tick() from now on, and exits after the one that finds it drained.
  void StartTicking(Duration period);

 private:
  virtual void Tick() = 0;
  virtual void Drain() = 0;
  virtual bool Drained() const = 0;

  void Exit(bool crashed);

  Environment& env_;
  const Duration drain_timeout_;
  std::optional<Deadline> exit_due_;
  std::function<void()> on_exit_;
};

}  // namespace baton::sim
