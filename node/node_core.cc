#include "node/node_core.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/log/log.h"

namespace baton {
namespace {

// How long before the drain timeout the remaining requests are handed back, at most.
constexpr Duration kHandBackMargin = std::chrono::seconds(5);
// A drained node stays this long, so that routers hear of it, and a job on its way is refused and
// not lost.
constexpr Duration kLinger = std::chrono::milliseconds(300);
// A short stall timeout must not fail an idle node whose tick comes late.
constexpr Duration kMinTickTimeout = std::chrono::seconds(10);

constexpr char kDraining[] = "the node is draining";
constexpr char kStalled[] = "the node's engine has stalled";

wire::NodeStatus Identity(const NodeCore::Options& options, const EngineOptions& engine) {
  wire::NodeStatus status;
  status.set_name(options.name);
  status.set_role(options.role);
  *status.mutable_fingerprint() = options.fingerprint;
  status.set_max_model_len(engine.max_model_len);
  status.set_block_size(engine.block_size);
  return status;
}

absl::Status CountAndExplain(Callers::Fault fault, NodeMetrics& metrics) {
  if (fault == Callers::Fault::kSilent) {
    metrics.cut_silent.Increment();
    return absl::UnavailableError("the router has gone silent");
  }
  if (fault == Callers::Fault::kUnread) {
    metrics.cut_unread.Increment();
    return absl::UnavailableError("the caller has stopped reading");
  }
  metrics.cut_idle.Increment();
  return absl::DeadlineExceededError("the stream has carried no request for too long");
}

}  // namespace

NodeCore::NodeCore(Options options, Engine& engine, MetricRegistry& registry, NodeMetrics& metrics)
    : options_(std::move(options)),
      engine_(engine),
      registry_(registry),
      metrics_(metrics),
      intake_(engine.scheduler(), metrics,
              {.vocab_size = options_.vocab_size,
               .max_waiting = options_.max_queued_requests,
               .on_arrived = [this](const std::string& job_id) { feed_.OnArrived(job_id); }}),
      feed_({.identity = Identity(options_, engine.scheduler().options()),
             .state = [this](Deadline now) { return State(now); },
             .cached_keys = [this] { return engine_.scheduler().pool().CachedKeys(); },
             .unsent = options_.unsent_statuses}) {
  engine.scheduler().pool().set_cache_listener(
      [this](BlockKey key, bool cached) { feed_.OnCacheChange(key, cached); });
}

RoleContext NodeCore::context() {
  return {.node_name = options_.name,
          .vocab_size = options_.vocab_size,
          .num_layers = options_.num_layers,
          .scheduler = engine_.scheduler(),
          .intake = intake_,
          .registry = registry_,
          .metrics = metrics_,
          .numerics = NumericsId(options_.fingerprint)};
}

void NodeCore::OnWatchOpened(StreamId id, std::string peer, Instant now) {
  callers_.OnWatchOpened(id, std::move(peer), now.steady);
}

void NodeCore::OnWatch(StreamId id, const wire::WatchRequest& request, Instant now) {
  if (!callers_.OnWatchHeard(id, now.steady)) return;
  feed_.OnAsked(id);
  feed_.SetAccepted(id, request.accepted());
  role_->OnWatch(request);
}

void NodeCore::OnWatchEnd(StreamId id) {
  callers_.OnWatchEnd(id);
  feed_.OnEnd(id);
}

void NodeCore::OnCallOpened(StreamId id, std::string peer, Instant now) {
  callers_.OnCallOpened(id, std::move(peer), now.steady);
}

void NodeCore::OnCallClosed(StreamId id) { callers_.OnCallClosed(id); }

void NodeCore::OnGuide(SequenceId id, absl::StatusOr<grammar::Guide> guide) {
  absl::Status added = intake_.OnGuide(id, std::move(guide));
  if (!added.ok()) role_->End(id, std::move(added));
}

void NodeCore::OnTick(Instant now) {
  last_tick_ = now.steady;
  role_->OnTick(now);
  CutFaultyCallers(now.steady);
  CheckProgress(now.steady);
  if (drain_ && !drained_) AdvanceDrain(now.steady);
  metrics_.routers.Set(feed_.num_routers());
  metrics_.queued_prompt_tokens.Set(engine_.scheduler().backlog().tokens);
}

void NodeCore::Drain(Instant now) {
  if (drain_) return;
  const Deadline end = now.steady + options_.drain_timeout;
  const Duration margin = std::min(kHandBackMargin, options_.drain_timeout / 2);
  drain_ = {.hand_back = end - margin, .exit = end - margin / 2, .last_busy = now.steady};
  OnStateChange();
  if (now.steady >= drain_->hand_back) HandBack();
}

std::vector<NodeCore::Action> NodeCore::TakeActions(Instant now) {
  if (auto order = intake_.TakeGuideOrder()) actions_.emplace_back(*std::move(order));
  if (intake_.num_waiting() < options_.max_queued_requests) feed_.OnRoom();
  for (WriteStatus& write : feed_.Publish(now.steady)) actions_.emplace_back(std::move(write));
  return std::exchange(actions_, {});
}

Deadline NodeCore::healthy_until() const {
  Deadline until = Deadline::max();
  if (last_tick_) until = *last_tick_ + std::max(options_.stall_timeout, kMinTickTimeout);
  if (const auto since = engine_.progress_owed_since()) {
    until = std::min(until, *since + options_.stall_timeout);
  }
  return until;
}

void NodeCore::CutFaultyCallers(Deadline now) {
  const Callers::Verdict verdict = callers_.Review(
      now, [this](StreamId id) { return role_->Serves(id); }, options_.unsent_replies);
  for (const StreamId id : verdict.silent_watches) {
    feed_.OnEnd(id);
    actions_.emplace_back(CutWatch{id, absl::UnavailableError("the router has gone silent")});
  }
  for (const auto& [id, fault] : verdict.calls) {
    absl::Status status = CountAndExplain(fault, metrics_);
    LOG_EVERY_N_SEC(WARNING, 5) << "cutting off a call: " << status.message();
    role_->OnHangUp(id);
    actions_.emplace_back(CutCall{id, std::move(status)});
  }
}

void NodeCore::CheckProgress(Deadline now) {
  const bool stalled = now >= healthy_until();
  if (std::exchange(stalled_, stalled) == stalled) return;
  OnStateChange();
  if (!stalled) {
    LOG(INFO) << "the engine makes progress again";
    return;
  }
  LOG(ERROR) << "the engine has had work and made no progress for "
             << ToSeconds(options_.stall_timeout) << " s";
  // Heartbeats go on, so the callers would otherwise wait.
  role_->EndAll(absl::UnavailableError(kStalled));
}

void NodeCore::AdvanceDrain(Deadline now) {
  if (now >= drain_->hand_back) HandBack();
  // Blocks outlast a request while its step or its transfer runs.
  if (callers_.has_calls() || engine_.scheduler().blocks().held > 0) drain_->last_busy = now;
  drained_ = now >= drain_->exit || (now - drain_->last_busy >= kLinger && options_.close_links());
}

void NodeCore::HandBack() {
  metrics_.handed_back.Increment(role_->EndAll(absl::AbortedError(kDraining)));
}

void NodeCore::OnStateChange() {
  intake_.set_closed(drain_ ? kDraining : stalled_ ? kStalled : "");
  metrics_.draining.Set(drain_ ? 1 : 0);
  metrics_.stalled.Set(stalled_ ? 1 : 0);
  feed_.Hurry();
}

wire::NodeStatus NodeCore::State(Deadline now) const {
  wire::NodeStatus status;
  status.set_draining(drain_.has_value());
  status.set_stalled(stalled_);
  Scheduler& scheduler = engine_.scheduler();
  const Scheduler::Backlog backlog = scheduler.backlog();
  wire::Load& load = *status.mutable_load();
  load.set_total_blocks(scheduler.options().num_kv_blocks);
  load.set_available_blocks(scheduler.pool().available());
  load.set_running(scheduler.num_admitted());
  load.set_waiting(intake_.num_waiting());
  load.set_queued_tokens(backlog.tokens);
  load.set_queued_blocks(
      static_cast<int>(std::min<int64_t>(backlog.blocks, std::numeric_limits<int>::max())));
  load.set_max_waiting(options_.max_queued_requests);
  const StepCosts::Line costs = engine_.costs().Fit();
  status.mutable_costs()->set_step_seconds(costs.step_seconds);
  status.mutable_costs()->set_row_seconds(costs.row_seconds);
  role_->Describe(status, now);
  return status;
}

}  // namespace baton
