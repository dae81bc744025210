#include "tests/simulator/node.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/overloaded.h"

namespace baton::sim {
namespace {

std::string Describe(const StepPlan& plan) {
  std::string text;
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const Chunk& chunk = plan.batch.chunks[i];
    absl::StrAppendFormat(&text, " [sequence %d: %d rows from %d in blocks %s]", plan.entries[i].id,
                          chunk.num_rows, chunk.first_position, absl::StrJoin(chunk.blocks, " "));
  }
  return text;
}

// For grammars, each token is its digit.
grammar::Vocabulary Digits() {
  std::vector<grammar::Vocabulary::Token> tokens(kVocabSize);
  for (TokenId token = 0; token < kVocabSize; ++token) tokens[token].bytes = absl::StrCat(token);
  return grammar::Vocabulary(std::move(tokens));
}

}  // namespace

Node::Node(Environment& env, const std::string& address, wire::Role role, const NodeSpec& spec)
    : Program(env, address, spec.drain_timeout),
      has_draft_head_(spec.speculation.method == SpeculativeMethod::kMtp),
      runner_(spec.shape, spec.engine.num_kv_blocks, spec.variant),
      engine_(spec.engine, spec.speculation, metrics_, std::bind_front(&Node::Launch, this),
              {.on_event = std::bind_front(&Node::OnEngineEvent, this),
               .on_settled = [this] { OnSettled(); }}),
      audit_(spec.engine.num_kv_blocks),
      core_({.name = address,
             .role = role,
             .fingerprint = FingerprintOf(spec.variant),
             .vocab_size = kVocabSize,
             .num_layers = spec.shape.num_layers(),
             .max_queued_requests = spec.max_queued_requests,
             .drain_timeout = spec.drain_timeout,
             .stall_timeout = spec.stall_timeout,
             .close_links = [this] { return CloseLinks(); }},
            engine_, registry_, metrics_),
      guides_(Digits(), {}),
      watches_(
          env.network, *this, "Watch", Port::kServer, Bind(core_, &NodeCore::OnWatch),
          [this](StreamId id, const absl::Status&) {
            reported_.erase(id);
            Bind(core_, &NodeCore::OnWatchEnd)(id);
          },
          Bind(core_, &NodeCore::OnWatchOpened)) {}

void Node::Serve(Role& role, Port& calls) {
  role_ = &role;
  calls_ = &calls;
  core_.Attach(role);
  StartTicking(NodeCore::kTickPeriod);
}

Port::OnEnd Node::CallEnder() {
  return [this](StreamId id, const absl::Status&) {
    Bind(*role_, &Role::OnHangUp)(id);
    Bind(core_, &NodeCore::OnCallClosed)(id);
  };
}

void Node::FinishCall(StreamId id, const absl::Status& status) {
  if (!calls_->Close(id, status)) return;
  env().Reach("refusals by full nodes", absl::IsResourceExhausted(status));
  env().Reach("hand-backs by draining nodes", absl::IsAborted(status) && draining());
  Post([this, id] { Bind(core_, &NodeCore::OnCallClosed)(id); });
}

void Node::Tick() {
  // Timers settle the engine, and so would turn a lost wake-up into a delay that nobody notices.
  const int64_t moves = engine_moves_;
  engine_.Settle(Now());
  if (engine_moves_ != moves)
    Fail("a wake-up was lost: the engine had work, and waited for a timer");
  Bind(core_, &NodeCore::OnTick)();
  TickLinks();
}

void Node::Audit() {
  if (const std::string flaw = audit_.Check(engine_.scheduler().blocks()); !flaw.empty())
    Fail(flaw);
}

void Node::Launch(const StepPlan& plan) {
  ++engine_moves_;
  if (world().tracing()) Trace("starts a step", Describe(plan));
  env().Reach("steps planned ahead", std::ranges::min(plan.batch.tokens) < 0);
  const Duration usual = env().scenario.step;
  const Time start = step_thread_.NoEarlierThan(world().now());
  const Duration length = env().random().Between(usual / 2, usual * 2);
  const int layers = runner_.shape().target_layers();
  // Nobody may look at the layers of other plans before the end, so they cost no events.
  const int early_layers = plan.reports_layers ? layers : 0;
  for (int layer = 0; layer < early_layers; ++layer) {
    world().At(start + length * (layer + 1) / (layers + 1), this, [this, &plan, layer] {
      runner_.RunLayer(plan.batch, layer);
      engine_.OnLayerDone(layer, Now());
    });
  }
  world().At(start + length, this, [this, &plan, length, early_layers, layers] {
    for (int layer = early_layers; layer < layers; ++layer) runner_.RunLayer(plan.batch, layer);
    const std::vector<Sample> samples = runner_.Samples(plan.batch);
    const Engine::Guesses guesses{Draft(plan, samples), length / 10};
    engine_.OnStepDone(samples, length, Now(), guesses);
  });
}

// The guesses are no better than chance.
Drafts Node::Draft(const StepPlan& plan, std::span<const Sample> samples) {
  if (plan.draft_order.passes == 0) return {};
  const int layer = runner_.shape().target_layers();
  const DraftPasses passes(plan.batch, samples, plan.draft_order, has_draft_head_);
  std::vector<Sample> guesses;
  for (const Batch& batch : passes.batches()) {
    env().Reach("passes of draft networks");
    runner_.RunLayer(batch, layer);
    absl::c_copy(runner_.Samples(batch), std::back_inserter(guesses));
  }
  if (plan.reports_layers) engine_.OnLayerDone(layer, Now());
  return passes.Collect(guesses);
}

void Node::OnEngineEvent(const EngineEvent& event, Instant now) {
  ++engine_moves_;
  if (const auto* admitted = std::get_if<Admitted>(&event)) {
    if (world().tracing()) {
      Trace("gives sequence ", admitted->id, " blocks ",
            absl::StrJoin(admitted->blocks->blocks(), " "), ", with ", admitted->cached_tokens,
            " tokens cached");
    }
    audit_.OnAdmitted(admitted->blocks);
  } else if (const auto* preempted = std::get_if<Preempted>(&event)) {
    Trace("preempts sequence ", preempted->id);
  }
  role_->OnEngineEvent(event, now);
}

void Node::OnSettled() {
  for (NodeCore::Action& action : core_.TakeActions(Now())) {
    std::visit(
        Overloaded{[&](NodeCore::WriteStatus& a) { WriteStatus(a.id, std::move(a.message)); },
                   [&](NodeCore::CutWatch& a) {
                     env().Reach("silent routers cut off");
                     reported_.erase(a.id);
                     watches_.Close(a.id, a.status);
                   },
                   [&](NodeCore::CutCall& a) { FinishCall(a.id, a.status); },
                   [&](GuideOrder& a) { MakeGuide(std::move(a)); }},
        action);
  }
  Perform();
}

void Node::MakeGuide(GuideOrder order) {
  env().Reach("grammars rebuilt from an output", !order.output.empty());
  const Time done = world().now() + env().random().Between(Duration(), env().scenario.step);
  world().At(done, this, [this, order = std::move(order)] {
    Bind(core_, &NodeCore::OnGuide)(order.id, guides_.Make(order.grammar, order.output));
  });
}

void Node::WriteStatus(StreamId watch, wire::NodeStatus status) {
  if (status.stalled()) env().Reach("reports of a stalled engine");
  absl::flat_hash_set<BlockKey>& keys = reported_[watch];
  if (status.cache().reset()) keys.clear();
  keys.insert(status.cache().added().begin(), status.cache().added().end());
  for (const BlockKey key : status.cache().removed()) keys.erase(key);
  avoided_.assign(status.unreachable_prefill().begin(), status.unreachable_prefill().end());
  if (!avoided_.empty()) env().Reach("reports of a back-off");
  watches_.Write(watch, std::move(status));
}

std::string Node::Leftovers() {
  const int held = engine_.scheduler().blocks().held;
  const double requests = metrics_.waiting_requests.Value() + metrics_.running_requests.Value() +
                          metrics_.transferring_requests.Value();
  if (held > 0 || requests > 0 || calls_->num_open() > 0) {
    return absl::StrCat(held, " blocks, ", requests, " in its gauges, ", calls_->num_open(),
                        " calls");
  }
  const std::vector<BlockKey> cached = engine_.scheduler().pool().CachedKeys();
  const absl::flat_hash_set<BlockKey> keys(cached.begin(), cached.end());
  for (const auto& [watch, reported] : reported_) {
    if (reported != keys) return "cache changes that a router has not been told";
  }
  return "";
}

}  // namespace baton::sim
