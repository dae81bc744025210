#include "engine/scheduler.h"

#include <map>
#include <numeric>
#include <random>
#include <tuple>

#include "base/testing.h"
#include "engine/hash_model.h"
#include "text/grammar/grammar_spec.h"
#include "text/grammar/guide_maker.h"

namespace baton {
namespace {

using testing::ElementsAre;

EngineOptions Options(int blocks, int rows = 64) {
  return {.max_model_len = blocks * 8,
          .max_num_batched_tokens = rows,
          .block_size = 8,
          .num_kv_blocks = blocks,
          .max_draft_rows = rows / 2};
}

SequenceSpec Spec(int prompt_tokens, int max_tokens, TokenId first = 0) {
  SequenceSpec spec{.tokens = std::vector<TokenId>(prompt_tokens),
                    .prompt_tokens = prompt_tokens,
                    .max_length = prompt_tokens + max_tokens};
  std::iota(spec.tokens.begin(), spec.tokens.end(), first);
  return spec;
}

// A scheduler with a model, and what came of each sequence.
struct Bench {
  explicit Bench(const EngineOptions& options, std::unique_ptr<Drafter> drafter = nullptr)
      : scheduler(options, std::move(drafter)), model(options) {}

  // Returns the rows of each chunk.
  std::vector<int> Step() {
    const StepPlan plan = next.entries.empty() ? scheduler.Plan(draft_depth) : std::move(next);
    next = plans_ahead && !plan.entries.empty() ? scheduler.PlanAhead(plan) : StepPlan();
    carried += std::ranges::count_if(next.batch.tokens, [](TokenId token) { return token < 0; });
    EXPECT_LE(plan.batch.tokens.size(), scheduler.options().max_num_batched_tokens);
    EXPECT_LE(plan.batch.samples.size(), MaxSamples(scheduler.options()));
    scheduler.Commit(plan, model.Run(plan.batch));
    Collect();
    std::vector<int> rows;
    rows.reserve(plan.entries.size());
    for (const Chunk& chunk : plan.batch.chunks) rows.push_back(chunk.num_rows);
    return rows;
  }

  void RunAll() {
    while (!Step().empty()) {
    }
  }

  void Collect() {
    for (const EngineEvent& event : scheduler.TakeEvents()) {
      if (const auto* e = std::get_if<Produced>(&event)) {
        output[e->id].push_back(e->sample.token);
        finish[e->id] = e->finish;
      } else if (const auto* admitted = std::get_if<Admitted>(&event)) {
        cached[admitted->id] = admitted->cached_tokens;
        if (keep_pins) pins[admitted->id] = admitted->blocks;
      } else if (const auto* scored = std::get_if<Scored>(&event)) {
        EXPECT_FALSE(finish.contains(scored->id));
        int position = scored->position;
        for (const Sample& score : scored->scores) {
          scores[scored->id].emplace_back(position++, score.token, score.logprob);
        }
      } else if (const auto* lost = std::get_if<Preempted>(&event)) {
        preempted.push_back(lost->id);
      } else if (const auto* verified = std::get_if<Verified>(&event)) {
        drafted += verified->drafted;
        accepted += verified->accepted;
      }
    }
  }

  Scheduler scheduler;
  HashModel model;
  bool plans_ahead = false;
  StepPlan next;
  int carried = 0;
  int draft_depth = 0;
  int drafted = 0;
  int accepted = 0;
  bool keep_pins = false;
  std::map<SequenceId, BlockPin> pins;
  std::map<SequenceId, std::vector<TokenId>> output;
  std::map<SequenceId, Finish> finish;
  std::map<SequenceId, std::vector<std::tuple<int, TokenId, float>>> scores;
  std::map<SequenceId, int> cached;
  std::vector<SequenceId> preempted;
};

std::unique_ptr<Bench> RunAlone(const SequenceSpec& spec) {
  EngineOptions options = Options(64, 512);
  options.enable_prefix_caching = false;
  auto bench = std::make_unique<Bench>(options);
  bench->scheduler.Add(1, spec, KvFlow::kLocal);
  bench->RunAll();
  return bench;
}

std::vector<TokenId> Reference(const SequenceSpec& spec) { return RunAlone(spec)->output[1]; }

// Each token is spelled as its id, but the last is special.
grammar::Guide GuideOf(const std::string& regex) {
  static auto* const kMaker = [] {
    std::vector<grammar::Vocabulary::Token> tokens(HashModel::kVocabSize);
    for (size_t id = 0; id < tokens.size(); ++id) tokens[id].bytes = std::to_string(id);
    tokens.back().special = true;
    return new grammar::GuideMaker(grammar::Vocabulary(std::move(tokens)), {});
  }();
  return kMaker->Make(SerializeGrammar(GrammarSpec::Regex(regex)), {}).value();
}

// Knows each sequence's reference, and spoils every token with the given chance.
class OracleDrafter final : public Drafter {
 public:
  OracleDrafter(const std::map<SequenceId, SequenceSpec>& specs, double error)
      : specs_(specs), errs_(error) {}

  std::vector<TokenId> Propose(uint64_t id, std::span<const TokenId> tokens, int limit) override {
    SequenceSpec spec = specs_.at(id);
    if (spec.min_length == 0) spec.stop_tokens.clear();
    if (!truths_.contains(id)) truths_[id] = Reference(spec);
    truths_[id].resize(spec.max_length);
    const auto next = truths_[id].begin() + (tokens.size() - spec.tokens.size());
    std::vector<TokenId> draft(next, next + limit);
    for (TokenId& token : draft) token += errs_(random_) ? 1 : 0;
    return draft;
  }
  void Forget(uint64_t id) override { truths_.erase(id); }

 private:
  const std::map<SequenceId, SequenceSpec>& specs_;
  std::map<SequenceId, std::vector<TokenId>> truths_;
  std::bernoulli_distribution errs_;
  std::mt19937 random_;
};

TEST(SchedulerTest, NoDrafterChangesATokenWithOrWithoutPenalties) {
  for (const double error : {0.0, 1.0, 0.3}) {
    for (const int depth : {1, 4, 8}) {
      for (const int batch : {1, 16}) {
        std::map<SequenceId, SequenceSpec> specs;
        Bench bench(Options(256, 256), std::make_unique<OracleDrafter>(specs, error));
        bench.draft_depth = depth;
        for (int id = 1; id <= batch; ++id) {
          specs[id] = Spec(id + 4, 100);
          specs[id].sampling.frequency_penalty = id % 2;
          bench.scheduler.Add(id, specs[id], KvFlow::kLocal);
        }
        bench.RunAll();
        for (const auto& [id, spec] : specs) ASSERT_EQ(bench.output[id], Reference(spec));
        EXPECT_EQ(bench.accepted == bench.drafted, error == 0);
        EXPECT_EQ(bench.accepted == 0, error == 1);
      }
    }
  }
}

TEST(SchedulerTest, AnAcceptedRunEndsAtAStopTokenOrTheLimitWhereverTheyFall) {
  const std::vector<TokenId> free_run = Reference(Spec(5, 8));
  for (int stop = 0; stop < 8; ++stop) {
    for (int limit = 1; limit <= 8; ++limit) {
      std::map<SequenceId, SequenceSpec> specs = {{1, Spec(5, limit)}};
      specs[1].stop_tokens = {free_run[stop]};
      Bench bench(Options(8), std::make_unique<OracleDrafter>(specs, 0));
      bench.draft_depth = 8;
      bench.scheduler.Add(1, specs[1], KvFlow::kLocal);
      bench.RunAll();
      EXPECT_EQ(bench.output[1],
                std::vector(free_run.begin(), free_run.begin() + std::min(stop + 1, limit)));
      EXPECT_EQ(bench.finish[1], stop < limit ? Finish::kStop : Finish::kLength);
    }
  }
}

TEST(SchedulerTest, StopsAtTheLimitOrAtAStopToken) {
  const std::vector<TokenId> free_run = Reference(Spec(5, 4));
  ASSERT_EQ(free_run.size(), 4);
  Bench bench(Options(8));
  SequenceSpec stopping = Spec(5, 4);
  stopping.stop_tokens = {free_run[3]};
  bench.scheduler.Add(1, Spec(5, 1), KvFlow::kLocal);
  bench.scheduler.Add(2, stopping, KvFlow::kLocal);
  bench.RunAll();
  EXPECT_THAT(bench.output[1], ElementsAre(free_run[0]));
  EXPECT_EQ(bench.finish[1], Finish::kLength);
  EXPECT_EQ(bench.output[2], free_run);
  EXPECT_EQ(bench.finish[2], Finish::kStop);
}

TEST(SchedulerTest, ChunksAPromptAroundTheRunningStreams) {
  Bench bench(Options(16, 16));
  bench.scheduler.Add(2, Spec(4, 10), KvFlow::kLocal);
  bench.Step();
  bench.scheduler.Add(1, Spec(40, 10, 100), KvFlow::kLocal);
  EXPECT_THAT(bench.Step(), ElementsAre(1, 15));
  EXPECT_THAT(bench.Step(), ElementsAre(1, 15));
  EXPECT_THAT(bench.Step(), ElementsAre(1, 10));
  EXPECT_THAT(bench.Step(), ElementsAre(1, 1));
}

TEST(SchedulerTest, ReusesWholeBlocksButAlwaysComputesTheLastToken) {
  Bench bench(Options(16));
  SequenceId id = 0;
  for (const auto& [prompt, cached] : {std::pair{24, 0}, {24, 16}, {25, 24}, {7, 0}}) {
    bench.scheduler.Add(++id, Spec(prompt, 3), KvFlow::kLocal);
    bench.RunAll();
    EXPECT_EQ(bench.cached[id], cached);
    EXPECT_EQ(bench.output[id], Reference(Spec(prompt, 3)));
  }
}

TEST(SchedulerTest, RunsNoMoreThanMaxNumSeqs) {
  EngineOptions options = Options(16);
  options.max_num_seqs = 2;
  Bench bench(options);
  for (SequenceId id = 1; id <= 3; ++id) bench.scheduler.Add(id, Spec(3, 1), KvFlow::kLocal);
  EXPECT_THAT(bench.Step(), ElementsAre(3, 3));
  EXPECT_THAT(bench.Step(), ElementsAre(3));
}

TEST(SchedulerTest, ReservesNothingPastAnEarlierWaiter) {
  Bench bench(Options(8));
  bench.scheduler.Add(1, Spec(30, 1), KvFlow::kIncoming);
  bench.scheduler.Add(2, Spec(40, 1, 100), KvFlow::kIncoming);
  bench.scheduler.Add(3, Spec(2, 1, 200), KvFlow::kIncoming);
  bench.scheduler.Reserve();
  EXPECT_EQ(bench.scheduler.num_admitted(), 1);
  EXPECT_THAT(bench.Step(), ElementsAre());
}

TEST(SchedulerTest, CachesNoBlockOfAReservationBeforeItIsActive) {
  Bench bench(Options(8));
  bench.scheduler.Add(1, Spec(30, 5), KvFlow::kIncoming);
  bench.scheduler.Reserve();
  bench.scheduler.Abort(1);
  bench.Collect();
  EXPECT_EQ(bench.scheduler.blocks().free, 8);
}

TEST(SchedulerTest, KeepsTheBlocksOfASequenceAbortedDuringItsStep) {
  Bench bench(Options(8));
  bench.scheduler.Add(1, Spec(30, 5), KvFlow::kLocal);
  {
    const StepPlan plan = bench.scheduler.Plan();
    bench.scheduler.Abort(1);
    bench.Collect();
    EXPECT_EQ(bench.scheduler.blocks().held, 4);
    bench.scheduler.Commit(plan, bench.model.Run(plan.batch));
    bench.Collect();
  }
  EXPECT_EQ(bench.scheduler.blocks().held, 0);
  EXPECT_TRUE(bench.output.empty());
}

TEST(SchedulerTest, PreemptsOneReservationAndWaitsForItsFence) {
  Bench bench(Options(8));
  bench.keep_pins = true;
  bench.scheduler.Add(1, Spec(8, 30), KvFlow::kLocal);
  bench.scheduler.Add(2, Spec(7, 1, 100), KvFlow::kIncoming);
  bench.scheduler.Add(3, Spec(39, 1, 200), KvFlow::kIncoming);
  bench.RunAll();
  EXPECT_THAT(bench.preempted, ElementsAre(3));
  EXPECT_EQ(bench.finish[1], Finish::kNone);

  bench.keep_pins = false;
  bench.pins.clear();
  bench.RunAll();
  EXPECT_THAT(bench.preempted, ElementsAre(3));
  EXPECT_EQ(bench.output[1], Reference(Spec(8, 30)));
  EXPECT_EQ(bench.output[3], Reference(Spec(39, 1, 200)));
}

TEST(SchedulerTest, ServesByPriorityThenResumedThenArrival) {
  EngineOptions options = Options(16);
  options.max_num_seqs = 1;
  Bench bench(options);
  const Deadline early = Deadline() + std::chrono::seconds(1);
  const Deadline late = Deadline() + std::chrono::seconds(2);
  bench.scheduler.Add(1, Spec(1, 1), KvFlow::kLocal, {1, false, early});
  bench.scheduler.Add(2, Spec(2, 1), KvFlow::kLocal, {0, true, late});
  bench.scheduler.Add(3, Spec(3, 1), KvFlow::kLocal, {0, true, early});
  bench.scheduler.Add(4, Spec(4, 1), KvFlow::kLocal, {0, false, late});
  bench.scheduler.Add(5, Spec(5, 1), KvFlow::kLocal, {-1, true, late});
  for (const int rows : {5, 4, 3, 2, 1}) EXPECT_THAT(bench.Step(), ElementsAre(rows));
}

TEST(SchedulerTest, AnUrgentPromptTakesRowsFromAnOutgoingOneButNeverItsBlocks) {
  Bench bench(Options(8, 16));
  bench.scheduler.Add(1, Spec(40, 1), KvFlow::kOutgoing);
  bench.Step();
  bench.scheduler.Add(2, Spec(10, 1, 100), KvFlow::kOutgoing, {.priority = -2});
  bench.scheduler.Add(3, Spec(50, 1, 200), KvFlow::kOutgoing, {.priority = -1});
  EXPECT_THAT(bench.Step(), ElementsAre(10, 6));
  bench.RunAll();
  EXPECT_THAT(bench.preempted, ElementsAre());
  EXPECT_EQ(bench.output[3], Reference(Spec(50, 1, 200)));
}

TEST(SchedulerTest, AnUrgentWaiterDisplacesOnlyTheLastOfALowerPriority) {
  for (const Rank rank : {Rank{.priority = -1}, Rank{.is_new = false}}) {
    Bench bench(Options(8));
    bench.scheduler.Add(1, Spec(17, 7), KvFlow::kLocal);
    bench.scheduler.Add(2, Spec(17, 7, 100), KvFlow::kLocal);
    bench.Step();
    bench.scheduler.Add(3, Spec(25, 2, 200), KvFlow::kLocal, rank);
    bench.Step();
    EXPECT_EQ(bench.output[3].size(), rank.priority < 0 ? 1 : 0);
    bench.RunAll();
    EXPECT_EQ(bench.preempted, std::vector<SequenceId>(rank.priority < 0 ? 1 : 0, 2));
    EXPECT_EQ(bench.output[2], Reference(Spec(17, 7, 100)));
    EXPECT_EQ(bench.output[3], Reference(Spec(25, 2, 200)));
  }
}

TEST(SchedulerTest, DisplacesNobodyForAWaiterThatWouldStillNotFit) {
  Bench bench(Options(8));
  bench.scheduler.Add(1, Spec(33, 7), KvFlow::kLocal, {.priority = -1});
  bench.scheduler.Add(2, Spec(3, 5, 100), KvFlow::kLocal);
  bench.Step();
  bench.scheduler.Add(3, Spec(30, 2, 200), KvFlow::kLocal, {.priority = -1});
  bench.RunAll();
  EXPECT_THAT(bench.preempted, ElementsAre());
  EXPECT_EQ(bench.finish[3], Finish::kLength);
}

TEST(SchedulerTest, AReservationDoesNotWaitForTheRowsOfAnEarlierPrompt) {
  Bench bench(Options(16, 8));
  bench.scheduler.Add(1, Spec(40, 1), KvFlow::kLocal);
  bench.scheduler.Add(2, Spec(20, 1, 100), KvFlow::kLocal);
  bench.scheduler.Add(3, Spec(20, 1, 200), KvFlow::kIncoming);
  bench.scheduler.Add(4, Spec(20, 1, 300), KvFlow::kLocal);
  bench.scheduler.Reserve();
  EXPECT_EQ(bench.scheduler.num_admitted(), 3);
  EXPECT_EQ(bench.scheduler.backlog().tokens, 80);
  EXPECT_EQ(bench.scheduler.backlog().blocks, 3);
}

TEST(SchedulerTest, KeepsPromptsToABudgetOnlyBesideStreams) {
  for (const auto& [option, budget] : {std::pair{0, 4}, {6, 6}}) {
    EngineOptions options = Options(16, 16);
    options.max_prompt_tokens_per_step = option;
    Bench bench(options);
    bench.scheduler.FavourStreams();
    bench.scheduler.Add(1, Spec(16, 2), KvFlow::kLocal);
    bench.scheduler.Add(2, Spec(40, 1, 100), KvFlow::kLocal);
    EXPECT_THAT(bench.Step(), ElementsAre(16));
    EXPECT_THAT(bench.Step(), ElementsAre(1, budget));
    EXPECT_THAT(bench.Step(), ElementsAre(16));
  }
}

TEST(SchedulerTest, RebuildsPenaltiesFromAPromptAndItsEarlierOutput) {
  SequenceSpec spec = Spec(6, 8);
  spec.sampling.frequency_penalty = 1;
  const std::vector<TokenId> whole = Reference(spec);
  spec.tokens.insert(spec.tokens.end(), whole.begin(), whole.begin() + 3);
  EXPECT_EQ(Reference(spec), std::vector(whole.begin() + 3, whole.end()));
  spec.prompt_tokens += 3;
  EXPECT_NE(Reference(spec), std::vector(whole.begin() + 3, whole.end()));
}

TEST(SchedulerTest, PlansAheadFromUnseenTokensButNotPastTheLimit) {
  Bench bench(Options(8));
  bench.plans_ahead = true;
  bench.scheduler.Add(1, Spec(3, 2), KvFlow::kLocal);
  bench.scheduler.Add(2, Spec(8, 4, 100), KvFlow::kLocal);
  EXPECT_THAT(bench.Step(), ElementsAre(3, 8));
  EXPECT_THAT(bench.next.batch.tokens, ElementsAre(Carried(0), Carried(1)));
  bench.Step();
  EXPECT_THAT(bench.next.batch.tokens, ElementsAre(Carried(1)));
  bench.RunAll();
  EXPECT_EQ(bench.output[1], Reference(Spec(3, 2)));
  EXPECT_EQ(bench.output[2], Reference(Spec(8, 4, 100)));
}

TEST(SchedulerTest, DropsTheRowPlannedPastAStopTokenAndKeepsItsBlocksUntilThen) {
  SequenceSpec spec = Spec(3, 10);
  spec.stop_tokens = {Reference(spec)[0]};
  Bench bench(Options(8));
  bench.plans_ahead = true;
  bench.scheduler.Add(1, spec, KvFlow::kLocal);
  bench.Step();
  EXPECT_EQ(bench.finish[1], Finish::kStop);
  EXPECT_EQ(bench.scheduler.blocks().held, 1);
  EXPECT_THAT(bench.Step(), ElementsAre(1));
  EXPECT_EQ(bench.output[1], spec.stop_tokens);
  EXPECT_EQ(bench.scheduler.blocks().held, 0);
}

TEST(SchedulerTest, WaitsForTheCommitBehindPenaltiesAndLongPrompts) {
  SequenceSpec penalized = Spec(3, 10);
  penalized.sampling.presence_penalty = 1;
  for (const SequenceSpec& spec : {penalized, Spec(17, 10)}) {
    Bench bench(Options(8));
    bench.scheduler.Add(1, spec, KvFlow::kLocal);
    EXPECT_TRUE(bench.scheduler.PlanAhead(bench.scheduler.Plan()).entries.empty());
  }
}

TEST(SchedulerTest, MinTokensBarsStopTokensAndNoLonger) {
  SequenceSpec spec = Spec(3, 20);
  spec.min_length = 3 + 5;
  spec.stop_tokens.resize(HashModel::kVocabSize + 5);  // Some are past the vocabulary.
  std::iota(spec.stop_tokens.begin(), spec.stop_tokens.end(), 1);
  EXPECT_THAT(Reference(spec), ElementsAre(0, 0, 0, 0, 0, testing::Ne(0)));
  spec.stop_tokens.push_back(0);
  EXPECT_EQ(Reference(spec).size(), 1);
}

TEST(SchedulerTest, AGrammarAlwaysLeavesATokenAndDecidesTheFinish) {
  constexpr TokenId kEos = HashModel::kVocabSize - 1;
  const auto run = [](const char* regex, std::vector<TokenId> stop_tokens, int min_tokens = 0) {
    SequenceSpec spec = Spec(3, 6);
    spec.guide = GuideOf(regex);
    spec.stop_tokens = std::move(stop_tokens);
    spec.min_length = 3 + min_tokens;
    const auto bench = RunAlone(spec);
    return std::pair(bench->output[1], bench->finish[1]);
  };
  using testing::Pair;
  // No token of several digits begins with 0.
  EXPECT_THAT(run("000", {kEos}, 5), Pair(ElementsAre(0, 0, 0), Finish::kStop));
  EXPECT_THAT(run("000", {}), Pair(ElementsAre(0, 0, 0), Finish::kStop));
  EXPECT_THAT(run("00+", {kEos}), Pair(ElementsAre(0, 0, kEos), Finish::kStop));
  EXPECT_THAT(run("00+", {kEos}, 3), Pair(ElementsAre(0, 0, 0, kEos), Finish::kStop));
  EXPECT_THAT(run("00+", {}), Pair(testing::SizeIs(6), Finish::kLength));
  EXPECT_THAT(run("000", {0}), Pair(ElementsAre(0), Finish::kStop));
}

TEST(SchedulerTest, PromptsShareBlocksOnlyWithTheSameSaltAndOnceTheyAreScored) {
  Bench bench(Options(16));
  SequenceId id = 0;
  const auto cached = [&](std::string_view salt, int unscored = 0) {
    SequenceSpec spec = Spec(20, 1);
    spec.root_hash = RootHash(salt);
    spec.unscored = unscored;
    bench.scheduler.Add(++id, spec, KvFlow::kLocal);
    bench.RunAll();
    EXPECT_EQ(bench.scores[id].size(), unscored);
    return bench.cached[id];
  };
  EXPECT_THAT((std::vector{cached(""), cached("a"), cached("b"), cached("a"), cached("")}),
              ElementsAre(0, 0, 0, 16, 16));
  EXPECT_THAT((std::vector{cached("", 19), cached("", 4), cached("", 3)}), ElementsAre(0, 8, 16));
  // A salt that spells what is hashed for a first block must not stand for that block.
  const std::vector<TokenId> zeros(8);
  EXPECT_NE(RootHash(std::string(32 + 8 * sizeof(TokenId), '\0')), HashBlock({}, zeros));
}

TEST(SchedulerTest, RandomTrafficInATinyPoolEqualsTheReference) {
  size_t preemptions = 0;
  int carried = 0;
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int n) { return static_cast<int>(random() % n); };
    std::map<SequenceId, SequenceSpec> survivors;
    const bool drafts = seed % 2 == 1;
    EngineOptions options = Options(13, 1 + below(40));
    if (seed % 3 == 0) options.max_num_seqs = 1 + below(6);
    Bench bench(options, drafts ? std::make_unique<OracleDrafter>(survivors, 0.3) : nullptr);
    bench.draft_depth = drafts ? below(9) : 0;
    bench.plans_ahead = seed % 8 > 0;
    for (SequenceId id = 1; id <= 30; ++id) {
      SequenceSpec spec = Spec(1 + below(40), 1 + below(60), below(3));
      spec.sampling.seed = below(2);
      spec.sampling.repetition_penalty = below(4) == 0 ? 2 : 1;
      for (int i = 0; i < 10; ++i) spec.stop_tokens.push_back(below(HashModel::kVocabSize));
      if (below(3) == 0) spec.unscored = below(spec.prompt_tokens);
      if (below(4) == 0) spec.min_length = spec.prompt_tokens + below(30);
      if (below(6) == 0) spec.guide = GuideOf("([1-4][05-9]{1,2}){3,25}");
      const Rank rank{below(3), below(4) > 0, Deadline() + std::chrono::seconds(below(9))};
      const KvFlow flow = below(3) == 0 ? KvFlow::kIncoming : KvFlow::kLocal;
      bench.scheduler.Add(id, survivors[id] = spec, flow, rank);
      bench.scheduler.Reserve();
      bench.scheduler.Activate(1 + below(id), 0);
      for (int steps = below(10); steps > 0; --steps) bench.Step();
      if (below(5) == 0) {
        const SequenceId victim = 1 + below(id);
        bench.scheduler.Abort(victim);
        survivors.erase(victim);
      }
    }
    do {
      for (const auto& [id, spec] : survivors) bench.scheduler.Activate(id, 0);
    } while (!bench.Step().empty() || bench.scheduler.AwaitsOwner());
    for (const auto& [id, spec] : survivors) {
      const auto alone = RunAlone(spec);
      ASSERT_EQ(bench.output[id], alone->output[1]) << "seed " << seed << ", sequence " << id;
      ASSERT_EQ(bench.scores[id], alone->scores[1]) << "seed " << seed << ", sequence " << id;
      ASSERT_EQ(bench.scores[id].size(), spec.unscored);
    }
    EXPECT_EQ(bench.scheduler.blocks().held, 0);
    preemptions += bench.preempted.size();
    carried += bench.carried;
  }
  EXPECT_GT(carried, 1000);
  EXPECT_GT(preemptions, 100);
}

}  // namespace
}  // namespace baton
