#include "node/engine_driver.h"

#include <utility>
#include <vector>

#include "absl/log/log.h"

namespace baton {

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
  if (plan.reports_layers) {
    listener = [this](int layer) {
      loop_.Post([this, layer] { engine_.OnLayerDone(layer, Instant::Now()); });
    };
  }
  runner_.Launch(plan.batch, std::move(listener));
  absl::StatusOr<std::vector<Sample>> samples = runner_.Wait();
  // No request can cause this, and after it nothing on the device can be trusted.
  if (!samples.ok()) LOG(QFATAL) << "the device failed: " << samples.status().message();
  loop_.Post(
      [this, samples = *std::move(samples), elapsed = std::chrono::steady_clock::now() - start] {
        engine_.OnStepDone(samples, elapsed, Instant::Now());
      });
}

}  // namespace baton
