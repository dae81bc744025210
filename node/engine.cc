#include "node/engine.h"

#include <algorithm>
#include <utility>

#include "engine/speculative/network_drafter.h"

namespace baton {

Engine::Engine(const EngineOptions& options, const SpeculativeConfig& speculation,
               NodeMetrics& metrics, Run run, Handlers handlers)
    : metrics_(metrics),
      run_(std::move(run)),
      handlers_(std::move(handlers)),
      scheduler_(options, NewDrafter(speculation)),
      depth_control_(speculation.num_speculative_tokens, speculation.num_model_steps,
                     speculation.adaptive) {
  UpdateGauges();
}

void Engine::Settle(Instant now) {
  while (true) {
    if (!running_since_) StartStep(now.steady);
    scheduler_.Reserve();
    const std::vector<EngineEvent> events = scheduler_.TakeEvents();
    if (events.empty()) break;
    for (const EngineEvent& event : events) {
      Count(event);
      handlers_.on_event(event, now);
    }
  }
  UpdateGauges();
  handlers_.on_settled();
}

void Engine::OnLayerDone(int layer, Instant now) {
  scheduler_.LayerDone(plans_.front(), layer);
  progress_owed_since_ = now.steady;
  Settle(now);
}

void Engine::OnStepDone(std::span<const Sample> samples, Duration elapsed, Instant now,
                        const Guesses& guesses) {
  const StepPlan& plan = plans_.front();
  const double seconds = ToSeconds(elapsed + guesses.elapsed);
  metrics_.busy_seconds.Increment(ToSeconds(now.steady - running_since_.value_or(now.steady)));
  metrics_.step_seconds.Observe(seconds);
  metrics_.step_sequences.Observe(plan.entries.size());
  metrics_.computed_tokens.Increment(plan.batch.tokens.size());
  metrics_.sampled_tokens.Increment(
      std::ranges::count(plan.batch.samples, std::optional<TokenId>(), &SampleRow::given_token));
  const int rows = static_cast<int>(plan.batch.tokens.size());
  const int prompt_rows = rows - plan.streams - plan.draft_rows;
  metrics_.computed_prompt_tokens.Increment(prompt_rows);
  costs_.Observe(rows, seconds);
  depth_control_.ObserveStep({.choice = choice_,
                              .streams = plan.streams,
                              .draft_rows = plan.draft_rows,
                              .prompt_rows = prompt_rows,
                              .model_seconds = ToSeconds(elapsed),
                              .draft_seconds = ToSeconds(guesses.elapsed)});
  scheduler_.Commit(plan, samples, guesses.drafts);
  plans_.pop_front();
  running_since_.reset();
  progress_owed_since_.reset();
  Settle(now);
}

void Engine::StartStep(Deadline now) {
  if (plans_.empty()) PlanStep();
  if (plans_.size() == 1 && scheduler_.options().async_scheduling.value_or(false)) {
    Queue(scheduler_.PlanAhead(plans_.front()));
  }
  if (!plans_.empty()) {
    progress_owed_since_ = now;
    running_since_ = now;
    run_(plans_.front());
  } else if (scheduler_.num_waiting() + scheduler_.num_admitted() == 0 ||
             scheduler_.AwaitsOwner()) {
    progress_owed_since_.reset();
  } else if (!progress_owed_since_) {
    progress_owed_since_ = now;
  }
}

void Engine::PlanStep() {
  const int streams = scheduler_.num_streams();
  const EngineOptions& options = scheduler_.options();
  choice_ = depth_control_.Choose(
      streams, std::min(options.max_draft_rows, options.max_num_batched_tokens - streams));
  Queue(scheduler_.Plan(choice_.depth, choice_.passes));
}

void Engine::Queue(StepPlan plan) {
  if (plan.entries.empty()) return;
  plans_.push_back(std::move(plan));
  if (handlers_.on_planned) handlers_.on_planned(plans_.back());
}

void Engine::Count(const EngineEvent& event) {
  if (const auto* admitted = std::get_if<Admitted>(&event)) {
    metrics_.cached_tokens.Increment(admitted->cached_tokens);
  } else if (const auto* verified = std::get_if<Verified>(&event)) {
    depth_control_.ObserveDraft(verified->drafted, verified->accepted);
  } else if (std::holds_alternative<Preempted>(event)) {
    metrics_.preemptions.Increment();
  }
}

void Engine::UpdateGauges() {
  const BlockPool::Counts blocks = scheduler_.blocks();
  metrics_.free_blocks.Set(blocks.free);
  metrics_.cached_blocks.Set(blocks.cached);
  metrics_.held_blocks.Set(blocks.held);
  metrics_.kv_usage.Set(static_cast<double>(blocks.held) / scheduler_.options().num_kv_blocks);
  metrics_.waiting_requests.Set(scheduler_.num_waiting());
  metrics_.running_requests.Set(scheduler_.num_admitted());
}

}  // namespace baton
