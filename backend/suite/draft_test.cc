// The ops that only drafters use, and passes that take their tokens from the pass before.
#include <cmath>

#include "backend/suite/rig.h"
#include "base/testing.h"

namespace baton::suite {
namespace {

using testing::ElementsAre;

constexpr int kWidth = 32;

TEST_P(BackendTest, CopiesConvertPlaceAndPickRows) {
  Rig rig(GetParam());
  const Rows values = rig.Random(8, kWidth, 1);
  const Tensor floats = rig.UploadFloats(values);
  const Tensor joined = rig.NewOperand(8, 2 * kWidth);
  const Tensor sampled = rig.NewFloats(8, 2 * kWidth);
  const Tensor columns = rig.UploadFloats({{kWidth + 3, -1, kWidth}});
  const Tensor picked = rig.NewFloats(8, 3);
  rig.StartPlain(8, 8, [&](StepShape shape) {
    rig->CopyRows(floats.FirstRows(shape.rows), joined.FirstRows(shape.rows), kWidth);
    if (shape.samples == 0) return;
    rig->CopySampledRows(joined.FirstRows(shape.rows), sampled.FirstRows(shape.samples));
    rig->PickColumns(sampled.FirstRows(shape.samples), columns, picked.FirstRows(shape.samples));
  });
  Batch batch = PlainBatch({0, 0, 0, 0, 0});
  batch.samples = {{.row = 4}, {.row = 1}};
  rig.Step(batch);

  const Rows copied = rig.Download(sampled.FirstRows(2));
  EXPECT_TRUE(Same(Columns(copied, 0, kWidth), Rows(2, Row(kWidth))));
  EXPECT_TRUE(Same(Columns(copied, kWidth, kWidth), {values[4], values[1]}));
  EXPECT_THAT(rig.Download(picked.FirstRows(2)),
              ElementsAre(Row{values[4][3], -INFINITY, values[4][0]},
                          Row{values[1][3], -INFINITY, values[1][0]}));
}

// Starts a model that answers each token with the next id.
void StartCounting(Rig& rig) {
  // Each token's row is the logits of the token after it.
  Rows successors(kWidth, Row(kWidth));
  for (int token = 0; token < kWidth; ++token) successors[token][(token + 1) % kWidth] = 1;
  const Matrix table = rig.UploadMatrix({successors});
  const Tensor residual = rig.NewFloats(8, kWidth);
  const Tensor logits = rig.NewFloats(8, kWidth);
  const StepLimits limits{8, 3, 8, 16, 1, kWidth, 64, {16, 64, {1, 1}, 1, 128}, 2, 3};
  rig.Start(limits, 3, [=, &rig](StepShape shape) {
    rig->Embed(table, residual.FirstRows(shape.rows));
    if (shape.samples == 0) return;
    rig->CopySampledRows(residual.FirstRows(shape.rows), logits.FirstRows(shape.samples));
    rig->SampleTokens(logits.FirstRows(shape.samples));
  });
}

SampleRow Greedy(int row) { return {.row = row, .params = {.temperature = 0}}; }

std::vector<TokenId> AwaitTokens(Rig& rig) {
  const std::vector<Sample> samples = rig->Wait().value();
  std::vector<TokenId> tokens(samples.size());
  std::ranges::transform(samples, tokens.begin(), &Sample::token);
  return tokens;
}

TEST_P(BackendTest, AStepIsQueuedBehindTheOneWhoseTokensItTakes) {
  Rig rig(GetParam());
  StartCounting(rig);
  const Batch first{{5, 15}, {{0, 1, 0, {0}}, {1, 1, 0, {1}}}, {Greedy(0), Greedy(1)}};
  const Batch second{{Carried(1), 2, Carried(0)},
                     {{0, 1, 1, {1}}, {1, 1, 0, {2}}, {2, 1, 1, {0}}},
                     {Greedy(0), Greedy(1), Greedy(2)}};
  const Batch third{{Carried(2)}, {{0, 1, 2, {0}}}, {Greedy(0)}};
  const Batch fourth{{Carried(0)}, {{0, 1, 3, {0}}}, {Greedy(0)}};
  rig->Launch(first, nullptr);
  rig->Launch(second, nullptr);
  EXPECT_THAT(AwaitTokens(rig), ElementsAre(6, 16));
  rig->Launch(third, nullptr);
  EXPECT_THAT(AwaitTokens(rig), ElementsAre(17, 3, 7));
  EXPECT_THAT(AwaitTokens(rig), ElementsAre(8));
  // A plan may also reach the device after the step before it has ended.
  rig->Launch(fourth, nullptr);
  EXPECT_THAT(AwaitTokens(rig), ElementsAre(9));
}

TEST_P(BackendTest, DraftPassesTakeEachOthersTokensAndShareOneWait) {
  Rig rig(GetParam());
  StartCounting(rig);
  const std::vector<Batch> passes = {
      {{1, 10, 20, 25},
       {{0, 2, 0, {0}}, {2, 1, 0, {1}}, {3, 1, 0, {2}}},
       {Greedy(2), Greedy(1), Greedy(3)},
       Pass::kFirstDraft},
      {{Carried(0), Carried(1)},
       {{0, 1, 1, {1}}, {1, 1, 2, {0}}},
       {Greedy(0), Greedy(1)},
       Pass::kNextDraft},
      {{Carried(0)}, {{0, 1, 2, {1}}}, {Greedy(0)}, Pass::kNextDraft}};
  for (int round = 0; round < 2; ++round) {
    for (const Batch& pass : passes) rig->Launch(pass, nullptr);
    EXPECT_THAT(AwaitTokens(rig), ElementsAre(21, 11, 26, 22, 12, 23));
  }
}

}  // namespace
}  // namespace baton::suite
