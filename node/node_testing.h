// Runs a whole node, core and role, on the HashModel and a clock that the test moves.
#pragma once

#include <chrono>
#include <map>
#include <variant>
#include <vector>

#include "node/node_core.h"
#include "node/role_testing.h"

namespace baton {

template <typename R>
struct NodeBench {
  static constexpr EngineOptions kOptions = RoleBench<R>::kOptions;
  static constexpr StreamId kWatch = 100;

  NodeBench() {
    core.Attach(role);
    core.OnWatchOpened(kWatch, "router", now);
    Heartbeat();
  }

  void Settle() { engine.Settle(now); }

  void Heartbeat() {
    core.OnWatch(kWatch, {}, now);
    Settle();
  }

  template <typename Message>
  void Call(StreamId id, const Message& message, const char* peer = "router") {
    core.OnCallOpened(id, peer, now);
    role.OnRequest(id, message, now);
    Settle();
  }

  // Ends the running step. False if there is none.
  bool Step(Duration elapsed = std::chrono::milliseconds(10)) {
    const StepPlan* plan = std::exchange(running, nullptr);
    if (plan == nullptr) return false;
    const std::vector<Sample> samples = model.Run(plan->batch);
    engine.OnStepDone(samples, elapsed, now);
    return true;
  }

  void RunAll() {
    while (Step()) {
    }
  }

  // Ticks, and ends no step.
  void Wait(Duration duration) {
    for (const Deadline end = now.steady + duration; now.steady < end;) {
      now.steady += NodeCore::kTickPeriod;
      core.OnTick(now);
      Settle();
      const bool on_second = now.steady.time_since_epoch() % std::chrono::seconds(1) == Duration();
      if (router_writes && on_second) Heartbeat();
    }
  }

  void Collect() {
    for (NodeCore::Action& action : core.TakeActions(now)) {
      if (auto* write = std::get_if<NodeCore::WriteStatus>(&action)) {
        statuses.push_back(std::move(write->message));
      } else if (const auto* cut = std::get_if<NodeCore::CutCall>(&action)) {
        cuts.emplace(cut->id, cut->status);
      } else if (auto* order = std::get_if<GuideOrder>(&action)) {
        guide_orders.push_back(std::move(*order));
      } else {
        cuts.emplace(kWatch, std::get<NodeCore::CutWatch>(action).status);
      }
    }
    for (auto& action : role.TakeActions()) {
      if (const auto* end = std::get_if<typename R::EndStream>(&action)) {
        ends.emplace(end->id, end->status);
        if (!unsent.contains(end->id)) core.OnCallClosed(end->id);
      }
      actions.push_back(std::move(action));
    }
  }

  bool IsHealthy() const { return now.steady < core.healthy_until(); }

  Instant now = At(0);
  bool router_writes = true;
  bool has_links = false;
  bool closing_links = false;
  std::map<StreamId, size_t> unsent;  // Of the calls whose caller does not read.
  std::vector<wire::NodeStatus> statuses;
  std::vector<GuideOrder> guide_orders;
  std::map<StreamId, absl::Status> cuts;
  std::map<StreamId, absl::Status> ends;
  std::vector<typename R::Action> actions;

  const StepPlan* running = nullptr;
  HashModel model{kOptions};
  MetricRegistry registry;
  NodeMetrics metrics{registry};
  Engine engine{
      kOptions,
      {},
      metrics,
      [this](const StepPlan& plan) { running = &plan; },
      {.on_event = [this](const EngineEvent& event, Instant at) { role.OnEngineEvent(event, at); },
       .on_settled = [this] { Collect(); }}};
  NodeCore core{
      {.name = "node-a",
       .vocab_size = HashModel::kVocabSize,
       .num_layers = RoleBench<R>::kLayers,
       .max_queued_requests = 2,
       .drain_timeout = std::chrono::seconds(30),
       .stall_timeout = std::chrono::seconds(60),
       .unsent_replies = [this](StreamId id) { return unsent.contains(id) ? unsent[id] : 0; },
       .close_links =
           [this] {
             closing_links = true;
             return !has_links;
           }},
      engine,
      registry,
      metrics};
  R role{core.context()};
};

}  // namespace baton
