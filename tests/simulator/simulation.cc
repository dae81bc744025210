#include "tests/simulator/simulation.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <deque>
#include <functional>

#include "absl/log/globals.h"
#include "absl/strings/str_format.h"
#include "tests/simulator/cluster.h"
#include "tests/simulator/faults.h"
#include "tests/simulator/workload.h"

namespace baton::sim {
namespace {

class Simulation {
 public:
  Simulation(uint64_t seed, Plant plant, std::ostream* trace) : env_(seed, plant, trace) {}

  Outcome Run();

 private:
  using Check = std::function<std::string()>;

  void ScheduleLoad();
  void Send(Router& router, PreparedRequest request, bool is_probe);
  std::string CheckEnded() const;
  // Runs until `check` has no complaint, and fails the run if that takes more than `limit`. Does
  // nothing once the run has failed.
  void Await(Duration limit, const Check& check);
  void AwaitClean();

  Environment env_;
  World& world_ = env_.world;
  Workload workload_{env_.scenario, env_.random()};
  std::deque<Client> clients_;
  int unsent_ = env_.scenario.num_requests;
  Cluster cluster_{env_};
  Faults faults_{env_, cluster_};
};

Outcome Simulation::Run() {
  if (world_.tracing()) world_.Trace("scenario", env_.scenario.Describe());
  world_.set_stall_odds(env_.scenario.stall_odds);
  ScheduleLoad();
  // The limits are below the roles' last-resort timeouts, so a run that needs one of those fails.
  Await(55s, [this] {
    return unsent_ == 0 && faults_.healed() && cluster_.AllUp() ? "" : "a drain has not ended";
  });
  Await(45s, [this] { return CheckEnded(); });
  world_.set_stall_odds(0);
  world_.RunUntil(env_.network.last_arrival());
  Await(15s, [this] { return cluster_.CheckDiscovered(); });
  AwaitClean();
  for (const Cluster::Member& member : cluster_.members()) {
    if (member.router == nullptr) continue;
    Send(*member.router, workload_.Probe(), /*is_probe=*/true);
    Await(5s, [this] { return CheckEnded(); });
    AwaitClean();
  }
  env_.Reach("events", world_.events());
  env_.Reach("virtual milliseconds", world_.now() / 1ms);
  return {world_.failure(), std::move(env_.coverage)};
}

void Simulation::ScheduleLoad() {
  const Scenario& scenario = env_.scenario;
  Random& random = env_.random();
  std::vector<Time> arrivals(scenario.num_requests);
  for (Time& arrival : arrivals) {
    arrival = scenario.first_arrival + random.Between(0s, scenario.arrival_span);
    world_.At(arrival, nullptr, [this] {
      --unsent_;
      const int index = env_.random().Between(0, env_.scenario.num_routers - 1);
      if (Router* router = cluster_.members()[index].router) {
        Send(*router, workload_.Next(), /*is_probe=*/false);
      }
    });
  }
  // Most faults strike while some request is young, and some while the cluster recovers.
  for (int i = 0; i < scenario.num_faults; ++i) {
    const Duration reach = random.OneIn(8) ? 5s : scenario.step * random.Pick({3, 30});
    const Time arrival = random.Pick(arrivals);
    faults_.Schedule(arrival + random.Between(0s, reach));
  }
}

void Simulation::Send(Router& router, PreparedRequest request, bool is_probe) {
  const RequestId id = router.Submit(clients_.emplace_back(env_, std::move(request), is_probe));
  Random& random = env_.random();
  if (is_probe || !random.OneIn(6)) return;
  const Duration patience = random.Between(0s, env_.scenario.step * random.Pick({3, 30}));
  router.After(patience, [&router, id] { router.HangUp(id); });
}

std::string Simulation::CheckEnded() const {
  const auto open = std::ranges::find(clients_, false, &Client::ended);
  if (open == clients_.end()) return "";
  return absl::StrCat("request ", open->request().job.id(), " has not ended");
}

void Simulation::Await(Duration limit, const Check& check) {
  const Time end = world_.now() + limit;
  while (world_.failure().empty()) {
    const std::string complaint = check();
    if (complaint.empty()) return;
    if (world_.now() >= end) world_.Fail("the cluster", complaint);
    world_.RunUntil(world_.now() + 50ms);
  }
}

void Simulation::AwaitClean() {
  Await(1s, [this] { return cluster_.CheckClean(); });
  world_.RunUntil(env_.network.last_arrival());
}

std::array<char, 64> crash_note;

void NoteCrash(int signal) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, crash_note.data(), std::strlen(crash_note.data()));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Outcome Simulate(uint64_t seed, Plant plant, std::ostream* trace) {
  // The product's log goes by the real clock, and would only repeat the trace.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  return Simulation(seed, plant, trace).Run();
}

Outcome SimulateMany(uint64_t first, uint64_t count, Plant plant) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE}) std::signal(signal, NoteCrash);
  Outcome total;
  for (uint64_t seed = first; seed - first < count && total.failure.empty(); ++seed) {
    absl::SNPrintF(crash_note.data(), crash_note.size(), "seed %d crashed\n", seed);
    const Outcome outcome = Simulate(seed, plant);
    if (!outcome.failure.empty()) total.failure = absl::StrCat("seed ", seed, " ", outcome.failure);
    for (const auto& [path, times] : outcome.coverage) total.coverage[path] += times;
  }
  crash_note = {};
  return total;
}

}  // namespace baton::sim
