#include "engine/scheduler.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "absl/log/check.h"

namespace baton {

Scheduler::Scheduler(const EngineOptions& options, std::unique_ptr<Drafter> drafter)
    : options_(options),
      drafter_(std::move(drafter)),
      pool_(options.num_kv_blocks),
      prompt_budget_(options.max_prompt_tokens_per_step > 0 ? options.max_prompt_tokens_per_step
                                                            : options.max_num_batched_tokens) {}

void Scheduler::Add(SequenceId id, SequenceSpec spec, KvFlow flow, Rank rank) {
  CHECK_LE(spec.max_length, options_.max_model_len);
  CHECK(ranks_.emplace(id, rank).second);
  waiting_.emplace(Key{rank, id}, Slot{.sequence = Sequence(std::move(spec)), .flow = flow});
  if (flow == KvFlow::kIncoming) ++waiting_reservations_;
}

void Scheduler::Abort(SequenceId id) {
  const auto rank = ranks_.extract(id);
  if (!rank) return;
  const Key key{rank.mapped(), id};
  if (const auto node = waiting_.extract(key); node && node.mapped().flow == KvFlow::kIncoming) {
    --waiting_reservations_;
  }
  if (auto node = admitted_.extract(key)) DropLease(node.mapped());
  if (drafter_ != nullptr) drafter_->Forget(id);
}

void Scheduler::AddScores(SequenceId id, std::span<const Sample> scores) {
  const auto it = FindAdmitted(id);
  if (it != admitted_.end() && it->second.flow == KvFlow::kIncoming) AcceptScores(it, scores);
}

void Scheduler::Append(SequenceId id, const Sample& sample, std::span<const TokenId> draft) {
  const auto it = FindAdmitted(id);
  if (it != admitted_.end() && it->second.flow == KvFlow::kIncoming) Accept(it, sample, draft);
}

void Scheduler::Activate(SequenceId id, int computed_tokens) {
  const auto it = FindAdmitted(id);
  if (it == admitted_.end() || it->second.flow != KvFlow::kIncoming) return;
  Slot& slot = it->second;
  slot.flow = KvFlow::kLocal;
  MarkComputed(slot, std::clamp(computed_tokens, slot.computed, slot.sequence.skippable()));
}

void Scheduler::Reserve() {
  while (waiting_reservations_ > 0) {
    if (AdmitFirstWaiter() == admitted_.end()) break;
  }
}

void Scheduler::FavourStreams() {
  if (options_.max_prompt_tokens_per_step > 0) return;
  prompt_budget_ = std::max(1, options_.max_num_batched_tokens / 4);
}

StepPlan Scheduler::Plan(int draft_depth, int draft_passes) {
  GrowLeases();
  MakeRoomForUrgent();
  StepPlan plan{.draft_order = {.passes = draft_passes},
                .max_rows = options_.max_num_batched_tokens};
  // Streams go first, so that a long prompt slows them and never stops them.
  AddStreams(draft_depth, plan);
  AddPrompts(plan);
  return plan;
}

StepPlan Scheduler::PlanAhead(const StepPlan& running) {
  StepPlan plan{.max_rows = options_.max_num_batched_tokens};
  if (!MayPlanBehind(running)) return plan;
  int samples = 0;
  for (size_t i = 0; i < running.entries.size(); samples += running.entries[i++].samples) {
    samples += running.entries[i].scores;
    const auto it = FindAdmitted(running.entries[i].id);
    if (it == admitted_.end()) continue;
    it->second.running_rows = running.batch.chunks[i].num_rows;
    if (running.entries[i].samples > 0) it->second.running_sample = samples;
  }
  const auto is_ready = [this](Slot& slot) {
    if (!slot.wants_rows()) return true;
    if (slot.running_sample && !slot.sequence.CanSampleBlind()) return false;
    return CanRun(slot) || pool_.Grow(*slot.lease);
  };
  if (std::ranges::all_of(std::views::values(admitted_), is_ready)) {
    AddStreams(0, plan);
    AddPrompts(plan);
  }
  for (auto& [key, slot] : admitted_) {
    slot.running_rows = 0;
    slot.running_sample.reset();
  }
  return plan;
}

bool Scheduler::MayPlanBehind(const StepPlan& running) const {
  if (drafter_ != nullptr || running.reports_layers) return false;
  // Behind a long step, the host's time is nothing. What counts is that the next plan sees the
  // requests that arrive meanwhile, and the blocks that this one caches.
  const int prompt_rows = static_cast<int>(running.batch.tokens.size()) - running.streams;
  if (prompt_rows > options_.max_num_batched_tokens / 4) return false;
  return waiting_.empty() || !CanDisplace(*waiting_.begin());
}

void Scheduler::LayerDone(const StepPlan& plan, int layer) {
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const auto it = FindAdmitted(plan.entries[i].id);
    if (it == admitted_.end() || it->second.flow != KvFlow::kOutgoing) continue;
    const int tokens = it->second.computed + plan.batch.chunks[i].num_rows;
    events_.emplace_back(LayersComputed{it->first.id, tokens, layer + 1});
  }
}

void Scheduler::Commit(const StepPlan& plan, std::span<const Sample> samples,
                       const Drafts& guesses) {
  CHECK_EQ(samples.size(), plan.batch.samples.size());
  for (size_t i = 0; i < plan.entries.size(); ++i) {
    const auto scores = samples.first(plan.entries[i].scores);
    const auto own = samples.subspan(scores.size(), plan.entries[i].samples);
    samples = samples.subspan(scores.size() + own.size());
    const auto it = FindAdmitted(plan.entries[i].id);
    if (it == admitted_.end()) continue;
    const Chunk& chunk = plan.batch.chunks[i];
    const auto rows = std::span(plan.batch.tokens).subspan(chunk.first_row, chunk.num_rows);
    const auto draft = rows.last(own.empty() ? 0 : own.size() - 1);
    MarkComputed(it->second, it->second.computed + static_cast<int>(rows.size() - draft.size()));
    AcceptScores(it, scores);
    if (own.empty()) continue;
    Verify(it, draft, own, guesses.empty() ? std::span<const TokenId>() : guesses[i]);
  }
}

int Scheduler::num_streams() const {
  return std::ranges::count_if(admitted_,
                               [](const auto& entry) { return entry.second.is_stream(); });
}

Scheduler::Backlog Scheduler::backlog() const {
  Backlog backlog;
  for (const auto& [key, slot] : admitted_) {
    if (slot.flow != KvFlow::kIncoming && !slot.is_stream()) backlog.tokens += slot.pending();
  }
  for (const auto& [key, slot] : waiting_) {
    if (slot.flow != KvFlow::kIncoming) backlog.tokens += slot.sequence.length();
    backlog.blocks += BlocksFor(slot);
  }
  return backlog;
}

bool Scheduler::AwaitsOwner() const {
  return BlocksAreReturning() || std::ranges::any_of(admitted_, [](const auto& entry) {
           return entry.second.flow == KvFlow::kIncoming;
         });
}

int Scheduler::BlocksFor(const Slot& slot) const {
  return (slot.sequence.length() + options_.block_size - 1) / options_.block_size;
}

bool Scheduler::CanRun(const Slot& slot) const {
  return slot.wants_rows() && slot.length() <= Capacity(slot);
}

int Scheduler::RowsLeft(const StepPlan& plan) {
  return plan.max_rows - static_cast<int>(plan.batch.tokens.size());
}

bool Scheduler::BlocksAreReturning() const {
  return !std::ranges::all_of(returning_, &std::weak_ptr<const BlockLease>::expired);
}

Scheduler::Slots::iterator Scheduler::FindAdmitted(SequenceId id) {
  const auto it = ranks_.find(id);
  return it == ranks_.end() ? admitted_.end() : admitted_.find({it->second, id});
}

Scheduler::Slots::iterator Scheduler::AdmitFirstWaiter() {
  if (waiting_.empty() || num_admitted() >= options_.max_num_seqs) return admitted_.end();
  auto& [key, slot] = *waiting_.begin();
  const int block_size = options_.block_size;
  const int reusable_tokens = options_.enable_prefix_caching ? slot.sequence.skippable() : 0;
  // Taking the block that a running sequence needs next would only get this one preempted.
  const auto growing = std::ranges::count_if(admitted_, [this](const auto& entry) {
    return entry.second.sequence.max_length() - 1 > Capacity(entry.second);
  });
  std::optional<BlockLease> lease =
      pool_.Acquire(slot.sequence.Hashes(reusable_tokens, block_size), BlocksFor(slot), growing);
  if (!lease) return admitted_.end();
  slot.computed = lease->num_cached() * block_size;
  slot.lease = std::make_shared<BlockLease>(*std::move(lease));
  if (slot.flow == KvFlow::kIncoming) --waiting_reservations_;
  events_.emplace_back(Admitted{key.id, slot.computed, slot.lease});
  return admitted_.insert(waiting_.extract(waiting_.begin())).position;
}

void Scheduler::GrowLeases() {
  for (auto it = admitted_.begin(); it != admitted_.end(); ++it) {
    Slot& slot = it->second;
    while (slot.wants_rows() && !CanRun(slot) && !pool_.Grow(*slot.lease)) {
      if (BlocksAreReturning()) return;
      const bool is_last = std::next(it) == admitted_.end();
      PreemptLast();
      if (is_last) return;
    }
  }
}

// Only a lower priority gives way. Among equals, a recomputation would buy nothing but fairness.
void Scheduler::MakeRoomForUrgent() {
  while (!waiting_.empty() && CanDisplace(*waiting_.begin())) {
    if (AdmitFirstWaiter() != admitted_.end()) continue;
    if (BlocksAreReturning()) return;
    PreemptLast();
  }
}

// Whether there are less urgent sequences, and the waiter would fit without them. An outgoing one
// never gives way: its blocks are promised to a peer, and are soon free anyway.
bool Scheduler::CanDisplace(const Slots::value_type& waiter) const {
  int blocks = pool_.available();
  int others = num_admitted();
  for (const auto& [key, slot] : std::views::reverse(admitted_)) {
    if (key.rank.priority <= waiter.first.rank.priority || slot.flow == KvFlow::kOutgoing) break;
    blocks += slot.lease->size();
    --others;
  }
  return others < num_admitted() && blocks >= BlocksFor(waiter.second) + others;
}

void Scheduler::PreemptLast() {
  auto node = admitted_.extract(std::prev(admitted_.end()));
  Slot& slot = node.mapped();
  DropLease(slot);
  if (slot.flow == KvFlow::kIncoming) slot.flow = KvFlow::kLocal;
  events_.emplace_back(Preempted{node.key().id});
  waiting_.insert(std::move(node));
}

void Scheduler::DropLease(Slot& slot) {
  std::erase_if(returning_, [](const auto& lease) { return lease.expired(); });
  if (slot.lease.use_count() > 1) returning_.push_back(slot.lease);
  slot.lease.reset();
}

void Scheduler::AddStreams(int draft_depth, StepPlan& plan) {
  const int max_draft_rows = std::min(options_.max_draft_rows, RowsLeft(plan) - num_streams());
  for (auto& [key, slot] : admitted_) {
    const SequenceId id = key.id;
    if (!CanRun(slot) || !slot.is_stream() || RowsLeft(plan) == 0) continue;
    const std::vector<TokenId> draft =
        Draft(id, slot, std::min(draft_depth, max_draft_rows - plan.draft_rows));
    AddChunk(id, slot, draft, plan);
    ++plan.streams;
    plan.draft_rows += static_cast<int>(draft.size());
  }
}

// Goes through the admitted and the waiting together, in order. So a prompt is admitted as late as
// possible, when the most of its prefix has been cached.
void Scheduler::AddPrompts(StepPlan& plan) {
  if (plan.streams > 0) plan.max_rows -= std::max(0, RowsLeft(plan) - prompt_budget_);
  bool admitting = true;
  auto next = admitted_.begin();
  while (RowsLeft(plan) > 0) {
    const bool at_end = next == admitted_.end();
    if (admitting && !waiting_.empty() && (at_end || waiting_.begin()->first < next->first)) {
      const auto it = AdmitFirstWaiter();
      admitting = it != admitted_.end();
      if (admitting && CanRun(it->second)) AddChunk(it->first.id, it->second, {}, plan);
    } else if (at_end) {
      return;
    } else {
      auto& [key, slot] = *next++;
      if (CanRun(slot) && !slot.is_stream()) AddChunk(key.id, slot, {}, plan);
    }
  }
}

std::vector<TokenId> Scheduler::Draft(SequenceId id, Slot& slot, int limit) {
  const Sequence& sequence = slot.sequence;
  // A step yields one token beyond its draft.
  limit = std::min(limit, sequence.max_length() - sequence.length() - 1);
  if (limit <= 0) return {};
  std::vector<TokenId> draft = drafter_->Propose(id, sequence.tokens(), limit);
  draft.resize(sequence.CountPossible(draft));
  GrowForGuesses(slot, sequence.length() + static_cast<int>(draft.size()));
  draft.resize(std::min<size_t>(draft.size(), Capacity(slot) - sequence.length()));
  return draft;
}

// A guess takes no block that another sequence may need for certain.
void Scheduler::GrowForGuesses(Slot& slot, int tokens) {
  while (Capacity(slot) < tokens && pool_.available() > num_admitted()) pool_.Grow(*slot.lease);
}

void Scheduler::AddChunk(SequenceId id, Slot& slot, std::span<const TokenId> draft,
                         StepPlan& plan) {
  const int rows = RowsThatFit(slot, plan);
  if (rows == 0) return;
  Batch& batch = plan.batch;
  const int first_row = static_cast<int>(batch.tokens.size());
  const int drafted = static_cast<int>(draft.size());
  const auto [first_scored, end_scored] = slot.ScoredBy(rows);
  const int scores = end_scored - first_scored;
  if (DraftOrder& order = plan.draft_order; order.passes > 0) {
    order.items.push_back(OrderDraft(slot, rows, drafted, order.passes));
    order.items.back().scores = scores;
  }
  if (slot.running_sample) {
    batch.tokens.push_back(Carried(*slot.running_sample));
  } else {
    const auto first_token = slot.sequence.tokens().begin() + slot.next_position();
    batch.tokens.insert(batch.tokens.end(), first_token, first_token + rows);
  }
  batch.tokens.insert(batch.tokens.end(), draft.begin(), draft.end());
  batch.chunks.push_back({first_row, rows + drafted, slot.next_position(), slot.lease->blocks()});
  for (int position = first_scored; position < end_scored; ++position) {
    const int row = first_row + position - 1 - slot.next_position();
    batch.samples.push_back(slot.sequence.Score(position, row));
  }
  const int samples = rows == slot.pending() ? 1 + drafted : 0;
  // The rows past the sequence's own tokens: a carried one, or the draft.
  const int carried = slot.length() - slot.sequence.length();
  const auto beyond = std::span(std::as_const(batch.tokens)).last(carried + drafted);
  for (int i = 0; i < samples; ++i) {
    batch.samples.push_back(
        slot.sequence.SampleAfter(beyond.first(carried + i), first_row + rows - 1 + i));
  }
  plan.entries.push_back({id, scores, samples, slot.lease});
  plan.reports_layers |= slot.flow == KvFlow::kOutgoing;
}

std::pair<int, int> Scheduler::Slot::ScoredBy(int rows) const {
  const auto [first_unscored, prompt_end] = sequence.unscored();
  const int first = std::max(first_unscored, next_position() + 1);
  return {first, std::max(first, std::min(prompt_end, next_position() + rows + 1))};
}

// Streams come first, and their samples always fit. Scores can use up the rest.
int Scheduler::RowsThatFit(const Slot& slot, const StepPlan& plan) const {
  const int rows = std::min(slot.pending(), RowsLeft(plan));
  const int room = MaxSamples(options_) - static_cast<int>(plan.batch.samples.size());
  const auto [first, end] = slot.ScoredBy(rows);
  if (end - first + (rows == slot.pending() ? 1 : 0) <= room) return rows;
  return end > first ? first - 1 + room - slot.next_position() : rows - 1;
}

DraftOrder::Item Scheduler::OrderDraft(Slot& slot, int rows, int drafted, int passes) {
  const Sequence& sequence = slot.sequence;
  if (rows < slot.pending()) return {.next_token = sequence.tokens()[slot.computed + rows]};
  // No step checks a draft of the last token. But an outgoing sequence goes on elsewhere.
  const int end = sequence.max_length() + (slot.flow == KvFlow::kOutgoing ? 1 : -1);
  GrowForGuesses(slot, std::min(sequence.length() + drafted + passes, end - 1));
  return {.samples = 1 + drafted, .end = std::min(end, Capacity(slot) + 1)};
}

// A draft token stands only if it is the model's own sample, so drafts never change a token. The KV
// of the others lies past the sequence's end, where nothing reads it.
void Scheduler::Verify(Slots::iterator it, std::span<const TokenId> draft,
                       std::span<const Sample> samples, std::span<const TokenId> guess) {
  const int accepted = CountAccepted(draft, samples);
  if (!draft.empty())
    events_.emplace_back(Verified{it->first.id, static_cast<int>(draft.size()), accepted});
  for (int i = 0; i < accepted; ++i) {
    if (!Accept(it, samples[i])) return;
    MarkComputed(it->second, it->second.computed + 1);
  }
  Accept(it, samples[accepted], guess);
}

void Scheduler::AcceptScores(Slots::iterator it, std::span<const Sample> scores) {
  if (scores.empty()) return;
  Sequence& sequence = it->second.sequence;
  events_.emplace_back(
      Scored{it->first.id, sequence.unscored().first, {scores.begin(), scores.end()}});
  sequence.MarkScored(static_cast<int>(scores.size()));
}

void Scheduler::MarkComputed(Slot& slot, int computed) {
  if (options_.enable_prefix_caching) {
    const auto hashes = slot.sequence.Hashes(computed, options_.block_size);
    for (size_t i = slot.computed / options_.block_size; i < hashes.size(); ++i) {
      pool_.Publish(slot.lease->blocks()[i], hashes[i]);
    }
  }
  slot.computed = computed;
}

bool Scheduler::Accept(Slots::iterator it, const Sample& sample, std::span<const TokenId> guess) {
  Sequence& sequence = it->second.sequence;
  const int position = sequence.length();
  const Finish finish = sequence.Append(sample.token);
  events_.emplace_back(
      Produced{it->first.id, position, sample, finish, {guess.begin(), guess.end()}});
  if (drafter_ != nullptr && !guess.empty()) drafter_->Remember(it->first.id, position + 1, guess);
  if (finish != Finish::kNone) Abort(it->first.id);
  return finish == Finish::kNone;
}

}  // namespace baton
