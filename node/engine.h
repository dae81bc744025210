// The scheduler and what is decided around each step: when one starts, how deep it drafts, and what
// it cost. It has no thread or clock; its owner runs the plans.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>

#include "base/clock.h"
#include "engine/scheduler.h"
#include "engine/speculative/config.h"
#include "engine/speculative/depth_control.h"
#include "metrics/node_metrics.h"
#include "node/step_costs.h"

namespace baton {

class Engine {
 public:
  struct Handlers {
    std::function<void(const EngineEvent&, Instant)> on_event;
    // After the last event, when the next step is already running.
    std::function<void()> on_settled;
    // May be empty. Hears of each plan before it is run, perhaps while the step before it runs, so
    // that a device can queue it.
    std::function<void(const StepPlan&)> on_planned;
  };
  // What the draft network made of a plan's DraftOrder.
  struct Guesses {
    Drafts drafts;
    Duration elapsed;
  };
  // Sees the oldest plan through to OnStepDone(), and returns at once. The plan stays until then.
  using Run = std::function<void(const StepPlan&)>;

  Engine(const EngineOptions& options, const SpeculativeConfig& speculation, NodeMetrics& metrics,
         Run run, Handlers handlers);

  // Call it after anything that may have touched the scheduler or dropped a pin. It starts what can
  // start and delivers every event.
  void Settle(Instant now);

  // These two settle. A plan that `reports_layers` needs every layer; in others one shows progress.
  void OnLayerDone(int layer, Instant now);
  void OnStepDone(std::span<const Sample> samples, Duration elapsed, Instant now,
                  const Guesses& guesses = {});

  Scheduler& scheduler() { return scheduler_; }
  const StepCosts& costs() const { return costs_; }
  // Since when the engine has had work and not advanced. Empty while idle or waiting for a peer.
  std::optional<Deadline> progress_owed_since() const { return progress_owed_since_; }

 private:
  void StartStep(Deadline now);
  void PlanStep();
  void Queue(StepPlan plan);
  void Count(const EngineEvent& event);
  void UpdateGauges();

  NodeMetrics& metrics_;
  const Run run_;
  const Handlers handlers_;
  Scheduler scheduler_;
  DepthControl depth_control_;
  StepCosts costs_;
  DepthControl::Choice choice_;  // Of the running step.
  std::deque<StepPlan> plans_;   // The running step's, and perhaps the next one's.
  std::optional<Deadline> running_since_;
  std::optional<Deadline> progress_owed_since_;
};

}  // namespace baton
