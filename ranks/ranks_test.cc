#include <functional>

#include "base/testing.h"
#include "ranks/rank_setup.h"
#include "ranks/shared_steps.h"
#include "ranks/vigil.h"

namespace baton {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::FieldsAre;

Board NewBoard(int ranks) { return *Board::Map(Board::NewMemory(ranks)->get(), ranks); }

TEST(Codec, CarriesASetup) {
  const RankSetup sent{.checkpoint = {"folder", "", true},
                       .engine = {.async_scheduling = false, .ranks = {2, 4, 16}},
                       .speculation = {.num_model_steps = 3, .model = "draft"},
                       .device = {.cpu_threads = 5, .rendezvous = std::string("a\0b", 3)},
                       .host = "::1"};
  const auto got = Decode<RankSetup>(Encode(sent));
  EXPECT_THAT(got.checkpoint, FieldsAre("folder", "", true));
  EXPECT_EQ(got.engine.async_scheduling, false);
  EXPECT_THAT(got.engine.ranks, FieldsAre(2, 4, 16));
  EXPECT_EQ(FieldsOf(got.speculation), FieldsOf(sent.speculation));
  EXPECT_EQ(FieldsOf(got.device), FieldsOf(sent.device));
  EXPECT_EQ(got.host, "::1");
}

// Keeps references to what it is given, as a back end does.
struct RecordingRunner final : Runner {
  const EngineOptions& options() const override { return settings; }
  bool on_gpu() const override { return false; }
  bool drafter_is_head() const override { return true; }
  void Launch(const Batch& batch, LayerListener listener) override {
    batches.push_back(&batch);
    has_listener.push_back(listener != nullptr);
  }
  absl::StatusOr<std::vector<Sample>> Wait() override { return std::vector<Sample>(); }

  EngineOptions settings;
  std::vector<const Batch*> batches;
  std::vector<bool> has_listener;
};

class SharedStepsTest : public testing::Test {
 protected:
  static constexpr int kVocabSize = 70;

  void Launch(const Batch& batch, bool has_listener = false) {
    steps_.Launch(LaunchMessage(batch, has_listener, kVocabSize), [](int /*layer*/) {});
  }

  const Board board_ = NewBoard(1);
  RecordingRunner runner_;
  SharedSteps steps_{runner_, board_[0]};
};

TEST_F(SharedStepsTest, ABatchArrivesWholeAndEachMaskIsMadeOnce) {
  int masks_made = 0;
  const auto write_mask = [&](TokenMask mask) {
    ++masks_made;
    mask.Allow(69);
  };
  Launch({.tokens = {7, Carried(1)},
          .chunks = {{0, 2, 30, {4, 9}}},
          .samples = {{.position = 31, .seen = {{3, 2, 0.5}}, .given_token = 8},
                      {.row = 1, .params = {.seed = 99}, .write_mask = write_mask}}},
         /*has_listener=*/true);
  const Batch& got = *runner_.batches.at(0);
  EXPECT_THAT(got.tokens, ElementsAre(7, Carried(1)));
  EXPECT_THAT(got.chunks, ElementsAre(FieldsAre(0, 2, 30, ElementsAre(4, 9))));
  EXPECT_THAT(got.samples.at(0).seen, ElementsAre(FieldsAre(3, 2, 0.5)));
  EXPECT_EQ(got.samples[0].given_token, 8);
  EXPECT_FALSE(got.samples[0].write_mask);
  EXPECT_EQ(got.samples.at(1).params.seed, 99);
  uint32_t words[3];
  got.samples[1].write_mask(TokenMask(words, kVocabSize));
  EXPECT_THAT(words, ElementsAre(0, 0, 1U << 5));
  EXPECT_EQ(masks_made, 1);
  Launch({.tokens = {1}});
  EXPECT_THAT(runner_.has_listener, ElementsAre(true, false));
}

TEST_F(SharedStepsTest, AQueuedBatchOutlivesTheStepBeforeIt) {
  Launch({.tokens = {1}, .pass = Pass::kFirstDraft});
  Launch({.tokens = {2}, .pass = Pass::kNextDraft});
  Launch({.tokens = {3}});
  ASSERT_OK(steps_.Wait());
  Launch({.tokens = {4}});
  EXPECT_THAT(runner_.batches[2]->tokens, ElementsAre(3));
  ASSERT_OK(steps_.Wait());
  EXPECT_THAT(runner_.batches[3]->tokens, ElementsAre(4));
}

TEST(SamplesMessage, ShowsEveryBitThatCountsAndNoOther) {
  const Sample sample{.token = 5, .logprob = -1, .num_top = 1, .top = {{5, -1}, {6, -2}}};
  const auto differs = [&](auto change) {
    Sample other = sample;
    change(other);
    return SamplesMessage({&other, 1}) != SamplesMessage({&sample, 1});
  };
  EXPECT_TRUE(differs([](Sample& s) { s.token = 6; }));
  EXPECT_TRUE(differs([](Sample& s) { s.logprob = -1.0000001F; }));
  EXPECT_TRUE(differs([](Sample& s) { s.top[0].token = 6; }));
  EXPECT_FALSE(differs([](Sample& s) { s.top[1].token = 7; }));
}

TEST(Board, CutsALongFailureShort) {
  const Board board = NewBoard(2);
  board[0].Fail(std::string(10'000, 'x'));
  EXPECT_THAT(board[0].failure(), testing::Optional(testing::StartsWith("xxx")));
  EXPECT_EQ(board[1].failure(), std::nullopt);
  EXPECT_EQ(board[1].beats(), 0);
}

// The first error of `check` within `time`.
absl::Status Over(Duration time, const std::function<absl::Status()>& check) {
  for (int tick = 0; tick < time / Vigil::kTick; ++tick) RETURN_IF_ERROR(check());
  return absl::OkStatus();
}

TEST(Vigil, GivesARankLongerForItsFirstBeat) {
  const Board board = NewBoard(2);
  Vigil vigil(board);
  const auto check = [&] { return vigil.CheckAlive(1); };
  EXPECT_OK(Over(Vigil::kStartLimit - Vigil::kTick, check));
  board[1].Beat();
  EXPECT_OK(Over(Vigil::kSilenceLimit, check));
  EXPECT_THAT(check(), IsError(StatusCode::kDeadlineExceeded, "rank 1 has shown no sign of life"));
  EXPECT_THAT(Over(Vigil::kStartLimit, [&] { return vigil.CheckAlive(0); }),
              IsError(StatusCode::kDeadlineExceeded, "for 60 s"));
}

TEST(Vigil, NamesTheRanksThatAStuckStepWaitsFor) {
  constexpr Duration kLimit = std::chrono::seconds(10);
  const Board board = NewBoard(4);
  Vigil vigil(board);
  const auto in_step = [&] { return vigil.CheckProgress(true, kLimit); };
  EXPECT_OK(Over(2 * kLimit, [&] { return vigil.CheckProgress(false, kLimit); }));
  for (const int rank : {0, 2}) {
    board[rank].Advance();
    EXPECT_OK(Over(kLimit, in_step));
  }
  EXPECT_THAT(in_step(), IsError(StatusCode::kDeadlineExceeded, "10 s, and waits for rank 1 or 3"));
  for (const int rank : {1, 3}) board[rank].Advance();
  EXPECT_THAT(Over(2 * kLimit, in_step).message(), testing::EndsWith("no progress for 10 s"));
}

TEST(Vigil, WaitsForRanksToJoinButNotForEver) {
  const Board board = NewBoard(2);
  Vigil early(board);
  Vigil late(board);
  board[0].Join();
  EXPECT_THAT(Over(Vigil::kJoinLimit, [&] { return late.CheckJoined(); }),
              IsError(StatusCode::kDeadlineExceeded, "have not reached each other in 300 s"));
  EXPECT_OK(Over(Vigil::kJoinLimit / 2, [&] { return early.CheckJoined(); }));
  board[1].Join();
  EXPECT_OK(Over(Vigil::kJoinLimit, [&] { return early.CheckJoined(); }));
}

TEST(Devices, EachRankNeedsAGpuUnlessTheyMayShare) {
  EXPECT_OK(CheckEnoughGpus({2, 2}, 4, false));
  EXPECT_OK(CheckEnoughGpus({2, 2}, 1, true));
  EXPECT_THAT(CheckEnoughGpus({2, 2}, 3, false),
              IsError(StatusCode::kFailedPrecondition, "need 4 GPUs, and the number visible is 3"));
}

TEST(Devices, RanksOnOneGpuDivideItsMemory) {
  const std::vector<Gpu> gpus = {{.uuid = "a"}, {.uuid = "b"}};
  EXPECT_THAT(ShareOutGpus(2, gpus, 0.5), ElementsAre(FieldsAre("a", 0.5), FieldsAre("b", 0.5)));
  EXPECT_THAT(ShareOutGpus(3, gpus, 0.5),
              ElementsAre(FieldsAre("a", 0.25), FieldsAre("b", 0.5), FieldsAre("a", 0.25)));
}

}  // namespace
}  // namespace baton
