// Every rule of sampling.h.
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>
#include <set>

#include "backend/suite/rig.h"

namespace baton::suite {
namespace {

using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The sampler may overwrite its logits, so each step makes them anew: as a product that adds the
// two BF16 parts of each. A row with token 1 gets them negated.
class SamplerRig : public Rig {
 public:
  static constexpr int kMaxRows = 64;

  SamplerRig(const Device& device, const Row& wanted, int threads = 2) : Rig(device, threads) {
    constexpr int kHidden = 32;
    Rows parts;
    for (const double logit : wanted) {
      Row& part = parts.emplace_back(kHidden);
      part[0] = RoundToBf16(logit);
      part[1] = std::isfinite(logit) ? RoundToBf16(logit - part[0]) : 0;
      logits.push_back(part[0] + part[1]);
    }
    const int vocab = static_cast<int>(wanted.size());
    const Matrix table = UploadMatrix({{Row(kHidden, 1), Row(kHidden, -1)}});
    const Matrix head = UploadMatrix({parts});
    const Tensor ones = UploadFloats({Row(kHidden, 1)});
    const Tensor residual = NewFloats(kMaxRows, kHidden);
    const Tensor sampled = NewOperand(kMaxRows, kHidden);
    const Tensor out = NewFloats(kMaxRows, vocab);
    StartPlain(kMaxRows, vocab, [=, this](StepShape shape) {
      backend().Embed(table, residual.FirstRows(shape.rows));
      if (shape.samples == 0) return;
      backend().RmsNormSampled(residual.FirstRows(shape.rows), ones, 0,
                               sampled.FirstRows(shape.samples));
      backend().MatMul(sampled.FirstRows(shape.samples), head, out.FirstRows(shape.samples));
      backend().SampleTokens(out.FirstRows(shape.samples));
    });
  }

  std::vector<Sample> Draw(std::vector<SampleRow> rows) {
    Batch batch = PlainBatch(std::vector<TokenId>(rows.size()));
    for (int row = 0; row < std::ssize(rows); ++row) rows[row].row = row;
    batch.samples = std::move(rows);
    return Step(batch);
  }
  Sample DrawOne(const SampleRow& row) { return Draw({row}).at(0); }

  // How often each token comes in `count` draws, which `vary` tells apart.
  std::vector<int> Count(
      const SamplingParams& params, int count,
      void (*vary)(SampleRow&, int) = [](SampleRow& row, int i) { row.params.seed = i; }) {
    std::vector<int> counts(logits.size());
    for (int first = 0; first < count; first += kMaxRows) {
      std::vector<SampleRow> rows(kMaxRows, {.position = 1, .params = params});
      for (int i = 0; i < kMaxRows; ++i) vary(rows[i], first + i);
      for (const Sample& sample : Draw(rows)) ++counts.at(sample.token);
    }
    return counts;
  }

  // The tokens that ever come.
  std::set<TokenId> Support(const SamplingParams& params) {
    const std::vector<int> counts = Count(params, 256);
    std::set<TokenId> support;
    for (TokenId token = 0; token < std::ssize(counts); ++token) {
      if (counts[token] > 0) support.insert(token);
    }
    return support;
  }

  Row logits;
};

Row NormalLogits(int vocab, double deviation) {
  std::mt19937 random(vocab);
  std::normal_distribution<double> normal(0, deviation);
  Row logits(vocab);
  for (double& logit : logits) logit = normal(random);
  return logits;
}

Row Logs(Row probabilities) {
  for (double& value : probabilities) value = std::log(value);
  return probabilities;
}

// Each rule alone and several together, with the likeliest tokens among those seen.
std::vector<SampleRow> MixedRows(const Row& logits) {
  const std::vector<TokenId> ranking = reference::Ranking(logits);
  const std::vector<SeenToken> seen = {
      {ranking[0], 3}, {ranking[2], 0}, {ranking[1], 1}, {ranking.back(), 2}};
  const std::vector<SamplingParams> all = {
      {.temperature = 0},
      {.temperature = 1},
      {.temperature = 1.7F, .top_k = 40},
      {.temperature = 0.8F, .top_p = 0.9F},
      {.temperature = 1.5F, .min_p = 0.02F},
      {.temperature = 2, .top_k = 200, .top_p = 0.5F, .min_p = 0.001F},
      {.top_k = 5, .presence_penalty = 0.5F, .frequency_penalty = 0.3F, .repetition_penalty = 1.1F},
  };
  std::vector<SampleRow> rows;
  for (const SamplingParams& params : all) {
    rows.push_back({.position = 7, .params = params, .seen = seen});
    rows.back().params.seed = 0x123456789abcdef0 + rows.size();
    rows.back().params.logprobs = true;
  }
  return rows;
}

TEST_P(BackendTest, SamplerPicksWhatASortingReferencePicks) {
  for (const auto& [vocab, draws] : {std::pair{261, 64}, {151'937, 3}}) {
    SamplerRig rig(GetParam(), NormalLogits(vocab, 3));
    for (const SampleRow& row : MixedRows(rig.logits)) {
      std::vector<SampleRow> rows(draws, row);
      for (int i = 0; i < draws; ++i) rows[i].position += i;
      const Row scores = reference::Scores(rig.logits, row);
      const std::vector<Sample> samples = rig.Draw(rows);
      for (int i = 0; i < draws; ++i) {
        EXPECT_EQ(samples.at(i).token, reference::Choose(scores, rows[i]))
            << vocab << " tokens, temperature " << row.params.temperature;
      }
    }
  }
}

TEST_P(BackendTest, SamplesDoNotDependOnBatchMatesOrThreads) {
  const Row logits = NormalLogits(5003, 2);
  SamplerRig together(GetParam(), logits, 3);
  SamplerRig alone(GetParam(), logits, 1);
  const std::vector<SampleRow> rows = MixedRows(logits);
  const std::vector<Sample> samples = together.Draw(rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Sample sample = alone.DrawOne(rows[i]);
    EXPECT_EQ(samples.at(i).token, sample.token);
    EXPECT_EQ(samples.at(i).logprob, sample.logprob);
  }
}

TEST_P(BackendTest, EachSampleComesFromItsOwnRow) {
  SamplerRig rig(GetParam(), {0, 5, -5});
  Batch batch = PlainBatch({0, 1, 1, 0});
  EXPECT_THAT(rig.Step(batch), testing::IsEmpty());
  batch.samples = {{.row = 1, .params = {.temperature = 0}},
                   {.row = 3, .params = {.temperature = 0}}};
  EXPECT_THAT(rig.Step(batch),
              ElementsAre(testing::Field(&Sample::token, 2), testing::Field(&Sample::token, 1)));
}

TEST_P(BackendTest, FrequenciesFollowTheDistributionOverSeedsChoicesAndPositions) {
  constexpr int kDraws = 4096;
  SamplerRig rig(GetParam(), {1, 0, -1, 2, 0.5, -2, 1.5, 0});
  const SampleRow row{.params = {.temperature = 1.25F}};
  const Row logprobs = reference::LogSoftmax(reference::Scores(rig.logits, row));
  for (const auto vary : {+[](SampleRow& r, int i) { r.params.seed = i; },
                          +[](SampleRow& r, int i) { r.params.seed = uint64_t{1} * i << 32; },
                          +[](SampleRow& r, int i) { r.params.choice = i; },
                          +[](SampleRow& r, int i) { r.position = i; }}) {
    const std::vector<int> counts = rig.Count(row.params, kDraws, vary);
    double chi_squared = 0;
    for (size_t token = 0; token < counts.size(); ++token) {
      const double expected = kDraws * std::exp(logprobs[token]);
      chi_squared += std::pow(counts[token] - expected, 2) / expected;
    }
    EXPECT_LT(chi_squared, 29.9);  // Passed by chance once in 10,000, at 7 degrees of freedom.
  }
}

TEST_P(BackendTest, FiltersApplyInOrderAndAlwaysKeepTheLargest) {
  SamplerRig rig(GetParam(), Logs({0.1, 0.4, 0.2, 0.3}));
  EXPECT_THAT(rig.Support({.top_k = 1000}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(rig.Support({.top_k = 3}), ElementsAre(1, 2, 3));
  EXPECT_THAT(rig.Support({.top_p = 0.75F}), ElementsAre(1, 2, 3));
  EXPECT_THAT(rig.Support({.min_p = 0.6F}), ElementsAre(1, 3));
  // Top-p counts what the others left: 0.7 of 0.9 here.
  EXPECT_THAT(rig.Support({.top_k = 3, .top_p = 0.75F}), ElementsAre(1, 3));
  EXPECT_THAT(rig.Support({.top_p = 0.75F, .min_p = 0.4F}), ElementsAre(1, 3));
  // The temperature comes first: it squares the ratios here.
  EXPECT_THAT(rig.Support({.temperature = 0.5F, .min_p = 0.4F}), ElementsAre(1, 3));
  EXPECT_THAT(rig.Support({.top_k = 1}), ElementsAre(1));
  EXPECT_THAT(rig.Support({.top_p = 1e-30F}), ElementsAre(1));
  EXPECT_THAT(rig.Support({.min_p = 1}), ElementsAre(1));
}

TEST_P(BackendTest, EqualLogitsStayTogetherAndGreedyTakesTheLowerId) {
  SamplerRig rig(GetParam(), {0, 1, 2, 1, 2, 1});
  EXPECT_THAT(rig.Support({.temperature = 0}), ElementsAre(2));
  EXPECT_THAT(rig.Support({.top_k = 1}), ElementsAre(2, 4));
  EXPECT_THAT(rig.Support({.top_k = 3}), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(rig.Support({.top_p = 0.1F}), ElementsAre(2, 4));
  EXPECT_THAT(rig.Support({.top_p = 0.65F}), ElementsAre(1, 2, 3, 4, 5));
}

TEST_P(BackendTest, PenaltiesFollowTheirFormula) {
  const auto greedy = [](SamplerRig& rig, SamplingParams params, int count) {
    params.temperature = 0;
    return rig.DrawOne({.params = params, .seen = {{0, count}}}).token;
  };
  SamplerRig positive(GetParam(), {4, 3});
  EXPECT_EQ(greedy(positive, {.repetition_penalty = 1.3F}, 0), 0);
  EXPECT_EQ(greedy(positive, {.repetition_penalty = 1.4F}, 0), 1);
  EXPECT_EQ(greedy(positive, {.presence_penalty = 2, .frequency_penalty = 2}, 0), 0);
  EXPECT_EQ(greedy(positive, {.presence_penalty = 0.9F}, 5), 0);
  EXPECT_EQ(greedy(positive, {.presence_penalty = 1.1F}, 1), 1);
  EXPECT_EQ(greedy(positive, {.frequency_penalty = 0.3F}, 3), 0);
  EXPECT_EQ(greedy(positive, {.frequency_penalty = 0.3F}, 4), 1);
  // The division comes first: 4 / 2 + 1.5 wins, where (4 + 1.5) / 2 would lose.
  EXPECT_EQ(greedy(positive, {.presence_penalty = -1.5F, .repetition_penalty = 2}, 1), 0);
  SamplerRig negative(GetParam(), {-3, -4});
  EXPECT_EQ(greedy(negative, {.repetition_penalty = 1.3F}, 0), 0);
  EXPECT_EQ(greedy(negative, {.repetition_penalty = 1.4F}, 0), 1);
}

TEST_P(BackendTest, ABiasComesBeforePenaltiesAndBringsNoneItself) {
  SamplerRig rig(GetParam(), {4, 3});
  const auto greedy = [&](SeenToken seen) {
    const SamplingParams params{.temperature = 0, .repetition_penalty = 2, .logprobs = true};
    return rig.DrawOne({.params = params, .seen = {seen}});
  };
  EXPECT_EQ(greedy({0, SeenToken::kOnlyBiased, -0.9F}).token, 0);
  EXPECT_EQ(greedy({0, SeenToken::kOnlyBiased, -1.1F}).token, 1);
  EXPECT_EQ(greedy({0, 0, 1.9F}).token, 1);
  EXPECT_EQ(greedy({0, 0, 2.1F}).token, 0);
  EXPECT_NEAR(greedy({1, SeenToken::kOnlyBiased, 100}).logprob, -std::log1p(std::exp(1.0)), 1e-5);
}

TEST_P(BackendTest, ExtremeTemperaturesGiveGreedyAndUniform) {
  SamplerRig rig(GetParam(), {-30, 20, 20.01, 0});
  for (const float temperature : {1e-5F, 1e-30F, 1e-38F, 1e-44F}) {
    EXPECT_THAT(rig.Support({.temperature = temperature}), ElementsAre(2)) << temperature;
    EXPECT_THAT(rig.Support({.temperature = temperature, .top_k = 2, .top_p = 0.9F}),
                ElementsAre(2));
  }
  EXPECT_THAT(rig.Support({.temperature = 1e30F}), ElementsAre(0, 1, 2, 3));
}

TEST_P(BackendTest, MinusInfinityIsNeverChosen) {
  SamplerRig rig(GetParam(), {-kInfinity, 0, -kInfinity, 0});
  EXPECT_THAT(rig.Support({.temperature = 100, .top_k = 3}), ElementsAre(1, 3));
  EXPECT_NEAR(rig.DrawOne({.params = {.logprobs = true}}).logprob, std::log(0.5), 1e-6);
}

TEST_P(BackendTest, TokensAreInTheVocabularyWhateverTheLogitsHold) {
  const auto in_vocabulary = testing::AllOf(testing::Ge(0), testing::Lt(5));
  for (const Row& logits : {Row(5, kNan), Row(5, -kInfinity), Row{kNan, 1, kNan, 2, 0},
                            Row{0, kInfinity, -kInfinity, kInfinity, kNan}}) {
    SamplerRig rig(GetParam(), logits);
    std::vector<SampleRow> rows = MixedRows({4, 3, 2, 1, 0});
    for (SampleRow& row : rows) row.params.top_logprobs = kMaxTopLogprobs;
    for (const Sample& sample : rig.Draw(rows)) {
      EXPECT_THAT(sample.token, in_vocabulary);
      ASSERT_LE(sample.num_top, 5);
      for (int i = 0; i < sample.num_top; ++i) EXPECT_THAT(sample.top[i].token, in_vocabulary);
    }
  }
}

TEST_P(BackendTest, LogprobsAreTakenBeforePenaltiesFiltersAndTemperature) {
  Row logits = NormalLogits(50'257, 3);
  logits[40'000] = logits[17] = logits[50'256] = 16;
  SamplerRig rig(GetParam(), logits);
  const Row logprobs = reference::LogSoftmax(rig.logits);
  const std::vector<TokenId> ranking = reference::Ranking(rig.logits);
  std::vector<SampleRow> rows = MixedRows(rig.logits);
  for (int i = 0; i < std::ssize(rows); ++i) {
    rows[i].params.top_logprobs = std::min(i * i, kMaxTopLogprobs);
  }
  const std::vector<Sample> samples = rig.Draw(rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Sample& sample = samples.at(i);
    EXPECT_NEAR(sample.logprob, logprobs.at(sample.token), 2e-5);
    ASSERT_EQ(sample.num_top, rows[i].params.top_logprobs);
    for (int rank = 0; rank < sample.num_top; ++rank) {
      EXPECT_EQ(sample.top[rank].token, ranking[rank]);
      EXPECT_NEAR(sample.top[rank].logprob, logprobs[ranking[rank]], 2e-5);
    }
  }
  const Sample plain = rig.DrawOne({});
  EXPECT_EQ(plain.logprob, 0);
  EXPECT_EQ(plain.num_top, 0);
}

SampleRow Masked(SampleRow row, std::function<bool(TokenId)> allows) {
  row.write_mask = [allows = std::move(allows)](TokenMask mask) {
    for (TokenId token = 0; token < mask.vocab_size(); ++token) {
      if (allows(token)) mask.Allow(token);
    }
  };
  return row;
}

TEST_P(BackendTest, AMaskComesBeforeFiltersAndLeavesLogprobsAlone) {
  SamplerRig rig(GetParam(), NormalLogits(5003, 3));
  const Row logprobs = reference::LogSoftmax(rig.logits);
  std::vector<SampleRow> rows;
  std::vector<TokenId> expected;
  for (SampleRow row : MixedRows(rig.logits)) {
    row.params.top_logprobs = 1;
    // Rows with and without masks share the step. The last mask has only the last token.
    for (const int period : {2, 1, 37, 5003}) {
      const auto allows = [period](TokenId token) { return (token + 1) % period == 0; };
      Row left = rig.logits;
      for (TokenId token = 0; token < std::ssize(left); ++token) {
        if (!allows(token)) left[token] = -kInfinity;
      }
      expected.push_back(reference::Choose(reference::Scores(left, row), row));
      rows.push_back(period == 1 ? row : Masked(row, allows));
    }
  }
  const std::vector<Sample> samples = rig.Draw(rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(samples.at(i).token, expected[i]) << "row " << i;
    EXPECT_NEAR(samples[i].logprob, logprobs[expected[i]], 2e-5);
    EXPECT_EQ(samples[i].top[0].token, reference::Ranking(rig.logits).front());
  }
}

TEST_P(BackendTest, TokensAreInTheMaskWhateverTheLogitsAndBiasesHold) {
  for (const Row& logits : {Row(5, kNan), Row(5, -kInfinity), Row{9, 1, kNan, -kInfinity, 0},
                            Row{kInfinity, kInfinity, -1e30, -1e30, kNan}}) {
    SamplerRig rig(GetParam(), logits);
    std::vector<SampleRow> rows = MixedRows({4, 3, 2, 1, 0});
    for (SampleRow& row : rows) {
      row.seen.front().bias = 100;
      row = Masked(row, [](TokenId token) { return token == 2 || token == 3; });
    }
    for (const Sample& sample : rig.Draw(rows)) EXPECT_THAT(sample.token, testing::AnyOf(2, 3));
  }
}

TEST_P(BackendTest, AGivenTokenIsScoredEvenIfFiltersWouldDropIt) {
  SamplerRig rig(GetParam(), Logs({0.125, 0.5, 0.375}));
  const Sample sample =
      rig.DrawOne({.params = {.top_k = 1, .logprobs = true, .top_logprobs = 1}, .given_token = 0});
  EXPECT_EQ(sample.token, 0);
  EXPECT_NEAR(sample.logprob, std::log(0.125), 1e-4);
  EXPECT_EQ(sample.top[0].token, 1);
}

}  // namespace
}  // namespace baton::suite
