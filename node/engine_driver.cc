#include "node/engine_driver.h"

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

EngineDriver::EngineDriver(EventLoop& loop, ModelRunner& runner,
                           const SpeculativeConfig& speculation, NodeMetrics& metrics,
                           Engine::Handlers handlers)
    : loop_(loop),
      runner_(runner),
      engine_(
          runner.options(), speculation, metrics,
          [this](const StepPlan& plan) { step_thread_.Post([this, &plan] { RunStep(plan); }); },
          std::move(handlers)) {}

void EngineDriver::RunStep(const StepPlan& plan) {
  const Deadline start = std::chrono::steady_clock::now();
  LayerListener listener;
  // A large step on a CPU may outlast the stall timeout, so its layers count as progress. On a GPU
  // a listener would cost the step its graph.
  if (plan.reports_layers || !runner_.on_gpu()) {
    listener = [this, &plan, reported = start](int layer) mutable {
      const Deadline now = std::chrono::steady_clock::now();
      if (!plan.reports_layers && now - reported < kProgressPeriod) return;
      reported = now;
      loop_.Post([this, layer] { engine_.OnLayerDone(layer, Instant::Now()); });
    };
  }
  runner_.Launch(plan.batch, listener);
  std::vector<Sample> samples = OrExit(runner_.Wait());
  const Deadline sampled = std::chrono::steady_clock::now();
  Engine::Guesses guesses{OrExit(runner_.Draft(plan.batch, samples, plan.draft_order, listener)),
                          std::chrono::steady_clock::now() - sampled};
  loop_.Post([this, samples = std::move(samples), elapsed = sampled - start,
              guesses = std::move(guesses)] {
    engine_.OnStepDone(samples, elapsed, Instant::Now(), guesses);
  });
}

}  // namespace baton
