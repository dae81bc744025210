#include "node/engine_driver.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/log/log.h"

namespace baton {
namespace {

constexpr Duration kProgressPeriod = std::chrono::milliseconds(250);

// No request can cause an error, and after one nothing on the device can be trusted.
template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (!result.ok()) LOG(QFATAL) << "the device failed: " << result.status().message();
  return *std::move(result);
}

}  // namespace

EngineDriver::EngineDriver(EventLoop& loop, Runner& runner, const SpeculativeConfig& speculation,
                           NodeMetrics& metrics, Engine::Handlers handlers)
    : loop_(loop),
      runner_(runner),
      engine_(
          runner.options(), speculation, metrics,
          [this](const StepPlan& plan) { step_thread_.Post([this, &plan] { Finish(plan); }); },
          WithLaunch(std::move(handlers))) {}

Engine::Handlers EngineDriver::WithLaunch(Engine::Handlers handlers) {
  handlers.on_planned = [this](const StepPlan& plan) {
    step_thread_.Post([this, &plan] { Launch(plan); });
  };
  return handlers;
}

// A large step on a CPU may outlast the stall timeout, so its layers count as progress. On a GPU a
// listener would cost the step its graph.
LayerListener EngineDriver::ListenerFor(const StepPlan& plan) {
  if (!plan.reports_layers && runner_.on_gpu()) return nullptr;
  return [this, &plan](int layer) {
    const Deadline now = std::chrono::steady_clock::now();
    const Deadline quiet_since = std::max(step_start_, last_progress_);
    if (!plan.reports_layers && now - quiet_since < kProgressPeriod) return;
    last_progress_ = now;
    loop_.Post([this, layer] { engine_.OnLayerDone(layer, Instant::Now()); });
  };
}

void EngineDriver::Launch(const StepPlan& plan) {
  if (++launched_ == 1) step_start_ = std::chrono::steady_clock::now();
  runner_.Launch(plan.batch, ListenerFor(plan));
}

void EngineDriver::Finish(const StepPlan& plan) {
  std::vector<Sample> samples = OrExit(runner_.Wait());
  --launched_;
  const Deadline sampled = std::chrono::steady_clock::now();
  const Deadline start = std::exchange(step_start_, sampled);
  Engine::Guesses guesses{
      OrExit(runner_.Draft(plan.batch, samples, plan.draft_order, ListenerFor(plan))),
      std::chrono::steady_clock::now() - sampled};
  loop_.Post([this, samples = std::move(samples), elapsed = sampled - start,
              guesses = std::move(guesses)] {
    engine_.OnStepDone(samples, elapsed, Instant::Now(), guesses);
  });
}

}  // namespace baton
