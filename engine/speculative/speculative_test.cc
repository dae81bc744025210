#include <random>

#include "base/testing.h"
#include "engine/speculative/config.h"
#include "engine/speculative/depth_control.h"
#include "engine/speculative/draft_passes.h"
#include "engine/speculative/network_drafter.h"

namespace baton {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

constexpr SpeculativeMethod kNgram = SpeculativeMethod::kNgram;

TEST(SpeculativeConfigTest, ReadsBothFamiliesOfKeys) {
  EXPECT_THAT(*ParseSpeculativeConfig(R"({"method": "ngram", "num_speculative_tokens": 3,
      "prompt_lookup_min": 3, "prompt_lookup_max": 4, "adaptive": false})"),
              FieldsAre(kNgram, 3, 0, 3, 4, false, false, "", ""));
  EXPECT_THAT(*ParseSpeculativeConfig(R"({"method": "ngram", "min_ngram_size": 7, "model": null})"),
              FieldsAre(kNgram, 0, 0, 7, 7, true, false, "", ""));
  EXPECT_THAT(*ParseSpeculativeConfig(R"({"model": "ngram", "max_ngram_size": 1})"),
              FieldsAre(kNgram, 0, 0, 1, 1, true, false, "", ""));
  EXPECT_THAT(*ParseSpeculativeConfig(R"({"method": "mimo_mtp", "num_speculative_tokens": 5,
      "num_model_steps": 2, "mtp_strategy": "with_ngram", "min_ngram_size": 3})"),
              FieldsAre(SpeculativeMethod::kMtp, 5, 2, 3, 5, true, true, "", ""));
  EXPECT_THAT(*ParseSpeculativeConfig(R"({"method": "eagle3", "model": "a/b", "revision": "v2"})"),
              FieldsAre(SpeculativeMethod::kEagle3, 0, 0, 2, 5, true, false, "a/b", "v2"));
  EXPECT_EQ(ParseSpeculativeConfig("")->method, SpeculativeMethod::kNone);
  EXPECT_EQ(ParseSpeculativeConfig("{}")->method, SpeculativeMethod::kNone);
}

TEST(SpeculativeConfigTest, NamesWhatIsWrong) {
  for (const auto& [json, name] : std::vector<std::pair<std::string, std::string>>{
           {"{'method': 'ngram'}", "not valid JSON"},
           {R"({"num_speculative_tokens": 2})", "method"},
           {R"({"method": "medusa"})", "medusa"},
           {R"({"method": "ngram", "model": "a/b"})", "model"},
           {R"({"method": "ngram", "depth": 2})", "depth"},
           {R"({"method": "ngram", "num_speculative_tokens": 0})", "num_speculative_tokens"},
           {R"({"method": "ngram", "num_speculative_tokens": 17})", "num_speculative_tokens"},
           {R"({"method": "ngram", "num_speculative_tokens": "2"})", "num_speculative_tokens"},
           {R"({"method": "ngram", "num_model_steps": 2})", "num_model_steps"},
           {R"({"method": 3})", "method"},
           {R"({"method": "eagle3"})", "model"},
           {R"({"method": "draft_model", "model": ["a/b"]})", "model"},
           {R"({"method": "mtp", "model": "a/b"})", "model"},
           {R"({"method": "mtp", "mtp_strategy": "tree"})", "mtp_strategy"},
           {R"({"method": "mtp", "prompt_lookup_max": 3})", "prompt_lookup_max"},
           {R"({"method": "mtp", "num_model_steps": 0})", "num_model_steps"},
           {R"({"method": "mtp", "num_model_steps": 3, "num_speculative_tokens": 2})", "above"},
           {R"({"method": "mtp", "num_model_steps": 1, "num_speculative_tokens": 2})",
            "with_ngram"},
           {R"({"method": "ngram", "adaptive": 0})", "adaptive"},
           {R"({"method": "ngram", "min_ngram_size": 3, "max_ngram_size": 2})", "min_ngram_size"},
           {R"({"method": "ngram", "min_ngram_size": 3, "prompt_lookup_min": 2})",
            "contradicts"}}) {
    EXPECT_THAT(ParseSpeculativeConfig(json), IsError(absl::StatusCode::kInvalidArgument, name));
  }
}

TEST(NgramDrafterTest, PrefersTheLongestMatchAndThenTheLatest) {
  NgramDrafter drafter(1, 3);
  EXPECT_THAT(drafter.Propose(1, {{1, 2, 3, 7, 8, 2, 3, 9, 1, 2, 3}}, 2), ElementsAre(7, 8));
  EXPECT_THAT(drafter.Propose(2, {{2, 3, 7, 8, 2, 3, 9, 1, 2, 3}}, 2), ElementsAre(9, 1));
}

TEST(NgramDrafterTest, ProposesNothingForAMatchBelowTheMinimum) {
  NgramDrafter drafter(2, 3);
  EXPECT_THAT(drafter.Propose(1, {{5}}, 2), IsEmpty());
  EXPECT_THAT(drafter.Propose(1, {{5, 6, 7, 5}}, 2), IsEmpty());
  EXPECT_THAT(drafter.Propose(1, {{5, 6, 7, 5, 6}}, 7), ElementsAre(7, 5, 6, 7, 5, 6, 7));
  drafter.Forget(1);
  EXPECT_THAT(drafter.Propose(1, {{5, 6}}, 2), IsEmpty());
}

TEST(NetworkDrafterTest, ProposesAGuessOnlyAtItsPosition) {
  NetworkDrafter drafter(nullptr);
  drafter.Remember(1, 2, {{7, 8, 9}});
  EXPECT_THAT(drafter.Propose(1, {{5, 6}}, 2), ElementsAre(7, 8));
  EXPECT_THAT(drafter.Propose(1, {{5, 6}}, 8), ElementsAre(7, 8, 9));
  EXPECT_THAT(drafter.Propose(1, {{5, 6, 7}}, 2), IsEmpty());
  drafter.Forget(1);
  EXPECT_THAT(drafter.Propose(1, {{5, 6}}, 2), IsEmpty());
}

TEST(NetworkDrafterTest, LookupGoesOnFromTheEndOfTheGuess) {
  NetworkDrafter drafter(std::make_unique<NgramDrafter>(2, 3));
  const std::vector<TokenId> tokens = {1, 2, 3, 4, 1, 5, 9, 1};
  drafter.Remember(1, 8, {{2}});
  EXPECT_THAT(drafter.Propose(1, tokens, 3), ElementsAre(2, 3, 4));
  drafter.Remember(1, 8, {{5}});
  EXPECT_THAT(drafter.Propose(1, tokens, 5), ElementsAre(5, 9, 1, 5, 9));
  drafter.Remember(1, 8, {{7}});
  EXPECT_THAT(drafter.Propose(1, tokens, 3), ElementsAre(7));
}

// A prompt chunk that is not the last, a stream near its end, and one that accepts one draft of
// two.
class DraftPassesTest : public testing::Test {
 protected:
  const SamplingParams params_{.frequency_penalty = 1, .seed = 9, .logprobs = true};
  const Batch step_{{1, 2, 30, 40, 41, 42},
                    {{0, 2, 16, {0, 1}}, {2, 1, 5, {2}}, {3, 3, 7, {3}}},
                    {{2, 6}, {3, 8, params_}, {4, 9, params_, {{41, 1}}}, {5, 10, params_}}};
  const std::vector<Sample> samples_ = {{31}, {41}, {52}, {53}};
  const DraftOrder order_{3, {{0, 3, 100}, {1, 0, 8}, {3, 0, 100}}};
};

auto IsChunk(int first_row, int rows, int position, BlockId last_block) {
  return FieldsAre(first_row, rows, position, testing::Contains(last_block));
}

auto IsSample(int row, int position) {
  return FieldsAre(row, position, testing::_, testing::_, std::nullopt, testing::IsFalse());
}

TEST_F(DraftPassesTest, AHeadTakesTheNextTokenInEachOfTheModelsRows) {
  const DraftPasses passes(step_, samples_, order_, /*is_head=*/true);
  const std::vector<Batch>& batches = passes.batches();
  ASSERT_EQ(batches.size(), 3);
  EXPECT_THAT(batches[0].tokens, ElementsAre(2, 3, 31, 41, 52, testing::_));
  EXPECT_THAT(batches[0].chunks,
              ElementsAre(IsChunk(0, 2, 16, 1), IsChunk(2, 1, 5, 2), IsChunk(3, 3, 7, 3)));
  EXPECT_THAT(batches[0].samples, ElementsAre(IsSample(4, 10), IsSample(2, 7)));
  EXPECT_THAT(batches[2].chunks, ElementsAre(IsChunk(0, 1, 10, 3)));
  EXPECT_THAT(batches[2].samples, ElementsAre(IsSample(0, 12)));

  const SampleRow& sample = batches[0].samples[0];
  EXPECT_EQ(sample.params.seed, 9);
  EXPECT_FALSE(sample.params.logprobs);
  EXPECT_THAT(sample.seen, ElementsAre(FieldsAre(41, 1, 0), FieldsAre(52, 1, 0)));
  EXPECT_THAT(passes.Collect(std::vector<Sample>{{60}, {32}, {61}, {62}}),
              ElementsAre(IsEmpty(), ElementsAre(32), ElementsAre(60, 61, 62)));
}

TEST_F(DraftPassesTest, AModelTakesTheTrueTokensAndTheNewOne) {
  const DraftPasses passes(step_, samples_, order_, /*is_head=*/false);
  const std::vector<Batch>& batches = passes.batches();
  ASSERT_EQ(batches.size(), 3);
  EXPECT_THAT(batches[0].tokens, ElementsAre(1, 2, 30, 31, 40, 41, 52));
  EXPECT_THAT(batches[0].chunks,
              ElementsAre(IsChunk(0, 2, 16, 1), IsChunk(2, 2, 5, 2), IsChunk(4, 3, 7, 3)));
  EXPECT_THAT(batches[0].samples, ElementsAre(IsSample(6, 10), IsSample(3, 7)));
  EXPECT_THAT(batches[2].chunks, ElementsAre(IsChunk(0, 1, 11, 3)));
  EXPECT_THAT(batches[2].samples, ElementsAre(IsSample(0, 12)));
}

// A device on which rows are free up to a knee and then cost in proportion, with noisy times. The
// parameter is the most passes of a network, which costs an eighth of the model.
class DepthControlTest : public testing::TestWithParam<int> {
 protected:
  // Returns the throughput as a multiple of plain decoding's.
  double Run(int streams, double acceptance, int steps = 1200) {
    double tokens = 0;
    double seconds = 0;
    passes_ = 0;
    for (int step = 0; step < steps; ++step) {
      const DepthControl::Choice choice = control_.Choose(streams);
      const int depth = GetParam() > 0 ? std::min(choice.depth, drafted_) : choice.depth;
      for (int stream = 0; stream < streams; ++stream) {
        int accepted = 0;
        while (accepted < depth && std::bernoulli_distribution(acceptance)(random_)) ++accepted;
        if (depth > 0) control_.ObserveDraft(depth, accepted);
        tokens += 1 + accepted;
      }
      const double model = Seconds(streams * (1 + depth));
      const double network =
          choice.passes == 0 ? 0 : (model + (choice.passes - 1) * Seconds(streams)) / 8;
      seconds += model + network;
      passes_ += drafted_ = choice.passes;
      const double noise = std::uniform_real_distribution(0.9, 1.1)(random_);
      control_.ObserveStep({choice, streams, streams * depth, 0, model * noise, network * noise});
    }
    return tokens / seconds / (streams / Seconds(streams));
  }

  static double Seconds(int rows) { return std::max(1 + 0.02 * rows, rows / 8.0); }

  DepthControl control_{8, GetParam(), true};
  std::mt19937 random_{1};
  int drafted_ = 0;
  int passes_ = 0;  // In the last Run().
};

TEST_P(DepthControlTest, KeepsPlainThroughputAtAnyLoadAndAcceptance) {
  for (const double acceptance : {0.0, 0.8, 0.3, 0.05}) {
    for (int streams = 1; streams <= 128; streams *= 2) {
      EXPECT_GE(Run(streams, acceptance), 0.95) << streams << " streams, " << acceptance;
    }
  }
}

TEST_P(DepthControlTest, FallsToZeroAndComesBack) {
  const double gain = GetParam() > 0 ? 2.2 : 4;
  EXPECT_GT(Run(1, 0.9), gain);
  Run(64, 0.9, 100);
  Run(64, 0.9, 100);
  EXPECT_EQ(passes_, 0);
  EXPECT_EQ(control_.Choose(64).depth, 0);
  EXPECT_GT(Run(1, 0.9), gain);
  Run(1, 0);
  EXPECT_GT(Run(1, 0.9), 0.75 * gain);
}

TEST_P(DepthControlTest, KeepsDraftingWhileEveryStepHasPromptRows) {
  Run(1, 0.9);
  control_.ObserveStep({control_.Choose(2), 2, 0, 100, 10, 1});
  EXPECT_GT(control_.Choose(2).depth, 0);
}

TEST_P(DepthControlTest, RunsNoPassWhoseDraftsWouldFindNoRow) {
  Run(4, 0.9);
  EXPECT_EQ(control_.Choose(4, 3).passes, 0);
  EXPECT_EQ(control_.Choose(4, 7).passes, std::min(GetParam(), 1));
}

TEST_P(DepthControlTest, StaysPutWhenPinned) {
  DepthControl pinned(8, GetParam(), false);
  pinned.ObserveStep({{}, 64, 0, 0, 1});
  pinned.ObserveDraft(3, 0);
  pinned.ObserveStep({{3, GetParam()}, 64, 192, 0, 100, 100});
  EXPECT_THAT(pinned.Choose(64), FieldsAre(8, GetParam()));
}

INSTANTIATE_TEST_SUITE_P(, DepthControlTest, testing::Values(0, 8));

}  // namespace
}  // namespace baton
