// Every layout of up to four ranks against float32 transformers, and against itself.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/files/json_file.h"
#include "base/testing.h"
#include "engine/scheduler.h"
#include "engine/speculative/network_drafter.h"
#include "tests/fixtures/fixtures.h"
#include "tests/fp8_checkpoint.h"
#include "tests/load_ranks.h"
#include "tests/rank_rig.h"
#include "tests/scoring.h"
#include "tests/wide_checkpoint.h"

namespace baton {
namespace {

using enum SpeculativeMethod;
using Tokens = std::vector<TokenId>;

constexpr int kRows = 128;
constexpr int kDepth = 3;
constexpr int kSequences = 8;

absl::StatusOr<std::unique_ptr<Runner>> Load(const std::string& model, const RankLayout& layout,
                                             const SpeculativeConfig& speculation = {},
                                             EngineOptions options = {}) {
  options.max_model_len = 640;
  options.max_num_seqs = kSequences;
  options.max_num_batched_tokens = options.max_draft_rows = kRows;
  options.max_partition_size = 64;  // So that a shard has several.
  options.num_kv_blocks = std::max(2 * kSequences, 2048 / layout.BlockSize(options.block_size));
  options.ranks = layout;
  return LoadRanks({.model = model}, options, speculation);
}

struct Generated {
  std::map<SequenceId, std::vector<std::pair<TokenId, float>>> outputs;
  int drafted = 0;
  int accepted = 0;

  double acceptance() const { return 1.0 * accepted / drafted; }
};

// Runs the prompts all at once, or else one by one.
Generated Generate(Runner& runner, const SpeculativeConfig& config,
                   const std::vector<Tokens>& prompts, bool together) {
  Scheduler scheduler(runner.options(), NewDrafter(config));
  Generated result;
  const auto note = [&](const EngineEvent& event) {
    if (const auto* e = std::get_if<Produced>(&event)) {
      result.outputs[e->id].emplace_back(e->sample.token, e->sample.logprob);
    } else if (const auto* verified = std::get_if<Verified>(&event)) {
      result.drafted += verified->drafted;
      result.accepted += verified->accepted;
    }
  };
  for (size_t id = 0; id < prompts.size(); ++id) {
    const int length = static_cast<int>(prompts[id].size());
    scheduler.Add(id,
                  {.tokens = prompts[id],
                   .prompt_tokens = length,
                   .max_length = length + 20,
                   .sampling = {.temperature = id % 2 * 0.5F, .seed = id, .logprobs = true}},
                  KvFlow::kLocal);
    if (together && id + 1 < prompts.size()) continue;
    const int depth = config.num_model_steps;
    for (StepPlan plan; plan = {}, plan = scheduler.Plan(depth, depth), !plan.entries.empty();) {
      runner.Launch(plan.batch, nullptr);
      const std::vector<Sample> samples = runner.Wait().value();
      scheduler.Commit(plan, samples, runner.Draft(plan.batch, samples, plan.draft_order).value());
      std::ranges::for_each(scheduler.TakeEvents(), note);
    }
  }
  return result;
}

SpeculativeConfig Network(SpeculativeMethod method, const std::string& fixture = "") {
  return {.method = method,
          .num_speculative_tokens = kDepth,
          .num_model_steps = kDepth,
          .model = fixture.empty() ? "" : FixturePath(fixture)};
}

// In the fixtures' own language, which drafters can guess.
std::vector<Tokens> TrainedPrompts() {
  std::vector<Tokens> prompts = ReadJsonFile(FixturePath("acceptance.json")).value()["prompts"];
  prompts.resize(kSequences);
  return prompts;
}

class LayoutTest : public testing::TestWithParam<RankLayout> {
 protected:
  void SetUp() override { ASSERT_OK(WriteWideMimo(wide_)); }

  // Each position is the last of a prompt of that length.
  static void ExpectAsCloseAsOneRank(const std::string& model, const std::string& name,
                                     const SpeculativeConfig& speculation = {}) {
    ASSERT_OK_AND_ASSIGN(const Golden golden, ReadGolden(name));
    ASSERT_GT(golden.logprobs.size(), GetParam().context * GetParam().interleave);
    ASSERT_OK_AND_ASSIGN(const auto one, Load(model, {}, speculation));
    ASSERT_OK_AND_ASSIGN(const auto ranks, Load(model, GetParam(), speculation));
    const double alone = MeanError(Score(*one, golden.tokens, {kRows}), golden.logprobs);
    // First, while the slots past each row still hold NaN.
    const std::vector<float> logprobs =
        Score(*ranks, golden.tokens, {1, 1, 1, 12, 1, 1, 33, 77, 1, 1, 31, 100});
    const double error = MeanError(logprobs, golden.logprobs);
    std::cout << name << ", " << GetParam().ToString() << ": mean logprob error " << error << ", "
              << error / alone << " of one rank's\n";
    EXPECT_LE(alone, 1.25 * golden.bf16_mean_error);
    EXPECT_LE(error, 1.25 * alone);
    EXPECT_EQ(Score(*ranks, golden.tokens, {kRows}), logprobs);
  }

  TempFolder wide_;
};

TEST_P(LayoutTest, IsAsCloseToFloat32AsOneRankWithKvHeadsByLayer) {
  ExpectAsCloseAsOneRank(FixturePath("deci"), "deci");
}

TEST_P(LayoutTest, IsAsCloseToFloat32AsOneRankBesideAnMtpHead) {
  ExpectAsCloseAsOneRank(wide_.path(), "mimo", Network(kMtp));
}

TEST_P(LayoutTest, MultiStepMtpInABatchEqualsRefFromOneTokenToAFullRound) {
  ASSERT_OK_AND_ASSIGN(const Golden golden, ReadGolden("mimo"));
  const int run = GetParam().interleave;
  std::vector<Tokens> prompts;
  // Drafts cross into the second shard's first run, and back to the first shard.
  for (const int length : {1, 2, std::max(run - 3, 3), run * GetParam().context + 2,
                           std::max(run * GetParam().context - 5, 4)}) {
    prompts.emplace_back(golden.tokens.begin(), golden.tokens.begin() + length);
  }
  ASSERT_OK_AND_ASSIGN(const auto drafting, Load(wide_.path(), GetParam(), Network(kMtp)));
  ASSERT_OK_AND_ASSIGN(const auto plain,
                       Load(wide_.path(), GetParam(), {}, {.enable_prefix_caching = false}));
  const Generated drafted = Generate(*drafting, Network(kMtp), prompts, /*together=*/true);
  EXPECT_GT(drafted.accepted, 0);
  EXPECT_EQ(drafted.outputs, Generate(*plain, {}, prompts, /*together=*/false).outputs);
}

// A wrongly cut drafter changes no token, and every wiring mistake costs over 7 points.
TEST_P(LayoutTest, DraftersAreAcceptedAsOnOneRank) {
  std::vector configs = {Network(kMtp), Network(kEagle3, "eagle3")};
  if (GetParam().tensor <= 2) configs.push_back(Network(kDraftModel, "draft"));
  for (const SpeculativeConfig& config : configs) {
    ASSERT_OK_AND_ASSIGN(const auto one, Load(wide_.path(), {}, config));
    ASSERT_OK_AND_ASSIGN(const auto ranks, Load(wide_.path(), GetParam(), config));
    const double alone = Generate(*one, config, TrainedPrompts(), true).acceptance();
    EXPECT_GT(alone, 0.2);
    EXPECT_NEAR(Generate(*ranks, config, TrainedPrompts(), true).acceptance(), alone, 0.04)
        << MethodName(config.method);
  }
}

INSTANTIATE_TEST_SUITE_P(Layouts, LayoutTest,
                         testing::ValuesIn<RankLayout>({{2, 1},
                                                        {4, 1},
                                                        {1, 2, 1},
                                                        {1, 2, 16},
                                                        {1, 2, 128},
                                                        {1, 4, 1},
                                                        {1, 4, 16},
                                                        {1, 4, 128},
                                                        {2, 2, 1},
                                                        {2, 2, 16},
                                                        {2, 2, 128}}),
                         [](const auto& test) {
                           return absl::StrCat("t", test.param.tensor, "c", test.param.context, "i",
                                               test.param.interleave);
                         });

double ErrorOf(const std::string& model, const Golden& golden, const RankLayout& layout,
               const EngineOptions& options = {}) {
  return MeanError(Score(*Load(model, layout, {}, options).value(), golden.tokens, {kRows}),
                   golden.logprobs);
}

// Biases, tied embeddings, head norms, F16 and F32 files, and three ranks.
TEST(RanksTest, EveryFamilyIsCutRightly) {
  for (const std::string name : kTinyFixtures) {
    ASSERT_OK_AND_ASSIGN(const Golden golden, ReadGolden(name));
    const RankLayout layout{name == "qwen2" ? 3 : 2, 2, 4};
    EXPECT_LE(ErrorOf(FixturePath(name), golden, layout), 1.25 * golden.bf16_mean_error) << name;
  }
}

// Of deci's MLP, the last of four ranks holds only zeros.
TEST(RanksTest, Fp8IsAsCloseAsOnOneRank) {
  ASSERT_OK_AND_ASSIGN(const Golden golden, ReadGolden("deci"));
  const TempFolder stored;
  const auto all = [](const std::string& /*name*/) { return true; };
  ASSERT_OK(WriteFp8Checkpoint({"deci", all}, stored));
  for (const std::string& model : {FixturePath("deci"), stored.path()}) {
    const EngineOptions options{.fp8_weights = true, .fp8_kv_cache = true};
    const double alone = ErrorOf(model, golden, {}, options);
    EXPECT_LE(ErrorOf(model, golden, {4, 1}, options), 1.25 * alone);
    EXPECT_LE(ErrorOf(model, golden, {2, 2}, options), 1.25 * alone);
  }
}

TEST(RanksTest, RandomWeightsAreTheSameModelInEveryLayout) {
  ASSERT_OK_AND_ASSIGN(const Golden golden, ReadGolden("llama"));
  const auto score = [&](const RankLayout& layout) {
    const EngineOptions options{
        .max_num_batched_tokens = kRows, .num_kv_blocks = 32, .ranks = layout};
    const CheckpointSpec model{.model = FixturePath("llama"), .dummy_weights = true};
    return Score(*LoadRanks(model, options).value(), golden.tokens, {kRows});
  };
  EXPECT_LE(MeanError(score({4}), score({})), 0.02);
}

TEST(RanksTest, TheRanksDigestsMakeTheWholeModels) {
  const EngineOptions options{.num_kv_blocks = 8, .ranks = {2, 2}};
  ASSERT_OK_AND_ASSIGN(const auto ranks, RankRig::Load({.model = FixturePath("llama")}, options,
                                                       CpuRanks(options.ranks)));
  std::vector<std::string> lines;
  for (int rank = 0; rank < 4; ++rank) {
    const std::vector<std::string>& own = ranks->rank(rank).tensor_digests();
    EXPECT_LE(own.size(), 6);  // Of 21.
    lines.insert(lines.end(), own.begin(), own.end());
  }
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open({.model = FixturePath("llama")}));
  EXPECT_EQ(JoinTensorDigests(lines), checkpoint.OpenWeights().value()->Digest());
}

TEST(RanksTest, ContextRanksHoldMoreContextInTheSamePool) {
  const auto load = [](const RankLayout& layout) {
    const EngineOptions options{
        .block_size = 16 * layout.context, .num_kv_blocks = 8, .ranks = layout};
    return RankRig::Load({.model = FixturePath("deci")}, options, CpuRanks(layout)).value();
  };
  const auto one = load({});
  const auto four = load({1, 4, 16});
  EXPECT_EQ(four->rank(3).backend().kv().layout().bytes(),
            one->rank(0).backend().kv().layout().bytes());
  EXPECT_EQ(one->options().max_model_len, 128);
  EXPECT_EQ(four->options().max_model_len, 512);
}

TEST(RanksTest, ASizeThatCannotDivideTheModelIsRefusedByName) {
  EXPECT_THAT(Load(FixturePath("deci"), {3}),
              IsError(absl::StatusCode::kInvalidArgument,
                      "--tensor-parallel-size 3 does not divide num_attention_heads, 4"));
  EXPECT_THAT(Load(FixturePath("mimo"), {2}, Network(kEagle3, "eagle3-speculators")),
              IsError(absl::StatusCode::kInvalidArgument,
                      "--speculative-config: --tensor-parallel-size 2 does not divide"));
  const ModelConfig config{.hidden_size = 96, .num_layers = 2, .num_heads = 12, .kv_heads = {4, 3}};
  EXPECT_THAT(CheckDivides({2}, config),
              IsError(absl::StatusCode::kInvalidArgument, "num_key_value_heads, 3 in layer 1"));
}

}  // namespace
}  // namespace baton
