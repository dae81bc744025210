// Runs a role on a real scheduler and the HashModel, with no thread, socket or clock.
#pragma once

#include <chrono>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "engine/hash_model.h"
#include "engine/speculative/network_drafter.h"
#include "node/job.h"
#include "node/role.h"

namespace baton {

// The prompt is 0, 1, 2, and so on.
inline wire::Job CountingJob(int prompt_tokens, int max_tokens) {
  wire::Job job;
  for (int token = 0; token < prompt_tokens; ++token) job.add_prompt(token);
  job.set_max_tokens(max_tokens);
  job.mutable_sampling()->set_top_p(1);
  job.mutable_sampling()->set_repetition_penalty(1);
  return job;
}

// `seconds` after the test began, which was at Unix time 1000.
inline Instant At(int seconds) {
  return {Deadline() + std::chrono::seconds(seconds), 1000.0 + seconds};
}

template <typename R>
struct RoleBench {
  static constexpr int kLayers = 2;
  static constexpr EngineOptions kOptions{.max_model_len = 64,
                                          .max_num_batched_tokens = 12,
                                          .block_size = 8,
                                          .num_kv_blocks = 8,
                                          .max_draft_rows = 4};

  // Delivers the engine's events and collects the role's actions.
  void Settle(Instant now = At(0)) {
    scheduler.Reserve();
    for (const EngineEvent& event : scheduler.TakeEvents()) role.OnEngineEvent(event, now);
    for (auto& action : role.TakeActions()) actions.push_back(std::move(action));
  }

  // False if nothing could run.
  bool Step(Instant now = At(0)) {
    const StepPlan plan = scheduler.Plan(draft_depth, guesses.empty() ? 0 : 1);
    Settle(now);
    for (int layer = 0; layer < kLayers; ++layer) scheduler.LayerDone(plan, layer);
    scheduler.Commit(plan, model.Run(plan.batch), guesses);
    Settle(now);
    return !plan.entries.empty();
  }

  void RunAll(Instant now = At(0)) {
    while (Step(now)) {
    }
  }

  // The actions of one kind so far.
  template <typename Action>
  std::vector<Action> All() const {
    std::vector<Action> found;
    for (const auto& action : actions) {
      if (const auto* match = std::get_if<Action>(&action)) found.push_back(*match);
    }
    return found;
  }

  bool IsClean() const {
    return scheduler.blocks().held == 0 && scheduler.num_waiting() == 0 &&
           metrics.transferring_requests.Value() == 0;
  }

  int draft_depth = 0;
  Drafts guesses;  // What a draft network says after each step.
  Scheduler scheduler{kOptions, std::make_unique<NetworkDrafter>(nullptr)};
  HashModel model{kOptions};
  MetricRegistry registry;
  NodeMetrics metrics{registry};
  Intake intake{scheduler, metrics, {.vocab_size = HashModel::kVocabSize, .max_waiting = 8}};
  R role{{"node-a", HashModel::kVocabSize, kLayers, scheduler, intake, registry, metrics}};
  std::vector<typename R::Action> actions;
};

}  // namespace baton
