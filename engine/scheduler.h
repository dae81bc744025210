// Decides which rows each step computes, and who gets blocks. It has no clock, thread or tensor,
// and no phases: a sequence is its tokens and how many of them are computed.
//
// A step is Plan() or PlanAhead(), then the runner, then Commit(). Steps are committed in order.
// Every method but Plan() may be called in between.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/batch.h"
#include "base/clock.h"
#include "engine/block_pool.h"
#include "engine/engine_options.h"
#include "engine/events.h"
#include "engine/sequence.h"
#include "engine/speculative/draft_passes.h"
#include "engine/speculative/drafter.h"

namespace baton {

enum class KvFlow : uint8_t {
  kLocal,
  kIncoming,  // Once admitted, the sequence is only a reservation until Activate().
  kOutgoing,  // The owner hears LayersComputed.
};

// The order of service: a lower rank gets blocks and rows first, and is preempted last. Ties go to
// the lower id.
struct Rank {
  int priority = 0;
  bool is_new = true;  // False if it was resumed.
  Deadline arrival;    // At its router, on this process's clock.

  auto operator<=>(const Rank&) const = default;
};

struct StepPlan {
  struct Entry {
    SequenceId id;
    // Its SampleRows. Those that score the prompt come first. Of the others it has none inside a
    // prompt, else one and one for each draft token.
    int scores;
    int samples;
    BlockPin blocks;  // The step writes them even if the sequence is aborted meanwhile.
  };

  Batch batch;
  std::vector<Entry> entries;  // One for each of the batch's chunks.
  DraftOrder draft_order;
  int streams = 0;  // Chunks of one new token and its draft.
  int draft_rows = 0;
  int max_rows = 0;
  bool reports_layers = false;
};

class Scheduler {
 public:
  struct Backlog {
    int64_t tokens = 0;  // Prompt tokens still to be computed here.
    int64_t blocks = 0;  // What the waiting sequences need, if none of it is cached.
  };

  // `options` are resolved, as ModelRunner gives them.
  explicit Scheduler(const EngineOptions& options, std::unique_ptr<Drafter> drafter = nullptr);

  // The id is new, and spec.max_length is at most max_model_len.
  void Add(SequenceId id, SequenceSpec spec, KvFlow flow, Rank rank = {});

  // These four do nothing for a sequence that has ended.
  void Abort(SequenceId id);
  // Gives a reservation the next scores that it lacks, computed elsewhere.
  void AddScores(SequenceId id, std::span<const Sample> scores);
  // Gives a reservation its next token, sampled elsewhere, and any guess at those after it.
  void Append(SequenceId id, const Sample& sample, std::span<const TokenId> draft = {});
  // Lets a reservation run. Its blocks hold the KV of the cached prefix, and of the first
  // `computed_tokens` tokens. The engine computes again those whose logits are still needed.
  void Activate(SequenceId id, int computed_tokens);

  // Admits waiters, in order, as far as the last reservation. Reservations need no step, so they
  // need not wait for one.
  void Reserve();

  // For a node whose prompts are meant to be computed elsewhere. Unless the options give a budget,
  // prompts from now on get a quarter of any step that has streams.
  void FavourStreams();

  // The plan is empty if nothing can run. A depth above 0 needs a drafter. The passes are those of
  // a draft network after the step, whose guesses the next step checks.
  StepPlan Plan(int draft_depth = 0, int draft_passes = 0);
  // The step after `running`, the only one that is not committed. Its streams go on from tokens
  // that the host has not seen, and Commit() drops the row of one that such a token has ended. The
  // plan is empty if it has to wait for the commit: for drafts, for the value of a token, or to
  // preempt.
  StepPlan PlanAhead(const StepPlan& running);
  void LayerDone(const StepPlan& plan, int layer);
  void Commit(const StepPlan& plan, std::span<const Sample> samples, const Drafts& guesses = {});

  std::vector<EngineEvent> TakeEvents() { return std::exchange(events_, {}); }

  const EngineOptions& options() const { return options_; }
  BlockPool::Counts blocks() const { return pool_.counts(); }
  BlockPool& pool() { return pool_; }
  bool Contains(SequenceId id) const { return ranks_.contains(id); }
  Backlog backlog() const;
  // An empty plan is then no fault: a reservation awaits its KV, or blocks await their pins.
  bool AwaitsOwner() const;
  // The sequences that have exactly one token to compute.
  int num_streams() const;
  int num_waiting() const { return static_cast<int>(waiting_.size()); }
  int num_admitted() const { return static_cast<int>(admitted_.size()); }

 private:
  struct Slot {
    Sequence sequence;
    KvFlow flow;
    std::shared_ptr<BlockLease> lease;  // Null while waiting.
    int computed = 0;
    // Inside PlanAhead(): its rows in the running step, and which sample there is its next token.
    int running_rows = 0;
    std::optional<int> running_sample;

    // These count what the running step will have added.
    int length() const { return sequence.length() + (running_sample ? 1 : 0); }
    int next_position() const { return computed + running_rows; }
    int pending() const { return length() - next_position(); }
    // The positions of the tokens that its next `rows` rows score, as a first and an end.
    std::pair<int, int> ScoredBy(int rows) const;
    bool wants_rows() const {
      return flow != KvFlow::kIncoming && length() < sequence.max_length();
    }
    bool is_stream() const { return flow != KvFlow::kIncoming && pending() == 1; }
  };
  struct Key {
    Rank rank;
    SequenceId id;

    auto operator<=>(const Key&) const = default;
  };
  using Slots = std::map<Key, Slot>;

  int Capacity(const Slot& slot) const { return slot.lease->size() * options_.block_size; }
  int BlocksFor(const Slot& slot) const;
  bool CanRun(const Slot& slot) const;
  static int RowsLeft(const StepPlan& plan);
  bool BlocksAreReturning() const;
  Slots::iterator FindAdmitted(SequenceId id);

  // Returns admitted_.end() if the first waiter must go on waiting.
  Slots::iterator AdmitFirstWaiter();
  void GrowLeases();
  bool MayPlanBehind(const StepPlan& running) const;
  void MakeRoomForUrgent();
  bool CanDisplace(const Slots::value_type& waiter) const;
  void PreemptLast();
  void DropLease(Slot& slot);
  void AddStreams(int draft_depth, StepPlan& plan);
  void AddPrompts(StepPlan& plan);
  std::vector<TokenId> Draft(SequenceId id, Slot& slot, int limit);
  void GrowForGuesses(Slot& slot, int tokens);
  void AddChunk(SequenceId id, Slot& slot, std::span<const TokenId> draft, StepPlan& plan);
  // The most rows of the slot's own tokens that the plan has rows and samples for.
  int RowsThatFit(const Slot& slot, const StepPlan& plan) const;
  DraftOrder::Item OrderDraft(Slot& slot, int rows, int drafted, int passes);
  void AcceptScores(Slots::iterator it, std::span<const Sample> scores);
  void Verify(Slots::iterator it, std::span<const TokenId> draft, std::span<const Sample> samples,
              std::span<const TokenId> guess);
  void MarkComputed(Slot& slot, int computed);
  // False if the token ended the sequence.
  bool Accept(Slots::iterator it, const Sample& sample, std::span<const TokenId> guess = {});

  const EngineOptions options_;
  const std::unique_ptr<Drafter> drafter_;
  BlockPool pool_;
  int prompt_budget_;
  Slots waiting_;
  Slots admitted_;
  absl::flat_hash_map<SequenceId, Rank> ranks_;  // Of both.
  int waiting_reservations_ = 0;
  // Leases that a pin still keeps. While their blocks are on the way back, nobody is preempted.
  std::vector<std::weak_ptr<const BlockLease>> returning_;
  std::vector<EngineEvent> events_;
};

}  // namespace baton
