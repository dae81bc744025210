// Runs the engine's plans on the runner. Steps have a thread of their own, so the node's loop goes
// on admitting requests and sending finished layers while the model computes.
//
// The engine and its handlers are for the loop's thread. Destroy it after the loop has stopped.
#pragma once

#include "base/event_loop.h"
#include "engine/runner.h"
#include "node/engine.h"

namespace baton {

class EngineDriver {
 public:
  EngineDriver(EventLoop& loop, Runner& runner, const SpeculativeConfig& speculation,
               NodeMetrics& metrics, Engine::Handlers handlers);

  Engine& engine() { return engine_; }

 private:
  Engine::Handlers WithLaunch(Engine::Handlers handlers);
  // These three are for the steps' thread.
  void Launch(const StepPlan& plan);
  void Finish(const StepPlan& plan);
  LayerListener ListenerFor(const StepPlan& plan);

  EventLoop& loop_;
  Runner& runner_;
  Engine engine_;
  int launched_ = 0;     // Steps on the device.
  Deadline step_start_;  // Of the oldest of them.
  Deadline last_progress_;
  EventLoop step_thread_{"baton-step"};
};

}  // namespace baton
