// The collectives on emulated back ends, with a thread for each rank. NCCL's stand-in ends the
// program if the ranks' calls do not match.
#include <functional>
#include <numeric>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/emulator/controls.h"
#include "backend/cuda/nccl_collectives.h"
#include "backend/suite/rig.h"
#include "base/testing.h"

namespace baton::suite {
namespace {

using gpu::emulator::CountCalls;
using gpu::emulator::nccl_fault;
using gpu::emulator::NcclFault;

constexpr int kMaxRows = 300;  // More than a graph takes.
constexpr int kWidth = 32;

const Device kEmulator{"emulator", [](int /*threads*/) { return NewCudaBackend(); }};

void OnEachRank(const RankLayout& layout, const std::function<void(int rank)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(layout.size());
  for (int rank = 0; rank < layout.size(); ++rank) threads.emplace_back(work, rank);
}

// What `rank` embeds a token as. Every column is that number.
double Value(int rank, TokenId token) { return 16 * rank + token % 16; }

// Each pass gathers all ranks' rows, the tensor axis first, and transposes them along that axis.
struct Rank {
  Rank(const std::string& rendezvous, const RankLayout& layout, int index)
      : collectives(JoinNcclCollectives(rendezvous, layout, index, rig.backend()).value()) {
    Rows embedding;
    for (TokenId token = 0; token < kMaxRows; ++token) {
      embedding.emplace_back(kWidth, Value(index, token));
    }
    const Matrix table = rig.UploadMatrix({embedding});
    const Tensor own = rig.NewFloats(kMaxRows, kWidth);
    gathered = rig.NewFloats(layout.size() * kMaxRows, kWidth);
    swapped = rig.NewFloats(layout.tensor * kMaxRows, kWidth);
    rig.StartPlain(kMaxRows, kMaxRows, [=, this](StepShape shape) {
      const size_t bytes = sizeof(float) * shape.rows * kWidth;
      const size_t group_bytes = layout.tensor * bytes;
      auto* const group =
          static_cast<std::byte*>(gathered.data) + layout.ContextRank(index) * group_bytes;
      rig->Embed(table, own.FirstRows(shape.rows));
      collectives->AllGather(Axis::kTensor, own.data, group, bytes);
      collectives->AllGather(Axis::kContext, group, gathered.data, group_bytes);
      collectives->AllToAll(Axis::kTensor, group, swapped.data, bytes);
    });
  }

  Rig rig{kEmulator};
  std::unique_ptr<Collectives> collectives;
  Tensor gathered, swapped;
};

std::vector<std::unique_ptr<Rank>> StartRanks(const RankLayout& layout) {
  const std::string rendezvous = NewNcclRendezvous(layout).value();
  std::vector<std::unique_ptr<Rank>> ranks(layout.size());
  OnEachRank(layout, [&](int i) { ranks[i] = std::make_unique<Rank>(rendezvous, layout, i); });
  return ranks;
}

Batch Tokens(int count, TokenId first = 0) {
  std::vector<TokenId> tokens(count);
  std::iota(tokens.begin(), tokens.end(), first);
  return PlainBatch(std::move(tokens));
}

// The rows of those ranks, in turn.
Rows RowsOf(const std::vector<int>& ranks, const Batch& batch) {
  Rows rows;
  for (const int rank : ranks) {
    for (const TokenId token : batch.tokens) rows.emplace_back(kWidth, Value(rank, token));
  }
  return rows;
}

void ExpectResults(const RankLayout& layout, int index, Rank& rank, const Batch& batch) {
  const int rows = static_cast<int>(batch.tokens.size());
  std::vector<int> all(layout.size());
  std::iota(all.begin(), all.end(), 0);
  EXPECT_TRUE(
      Same(rank.rig.Download(rank.gathered.FirstRows(layout.size() * rows)), RowsOf(all, batch)));
  // Every rank of its group had this rank's rows in this rank's place.
  EXPECT_TRUE(Same(rank.rig.Download(rank.swapped.FirstRows(layout.tensor * rows)),
                   RowsOf(std::vector<int>(layout.tensor, index), batch)));
}

TEST(NcclCollectivesTest, PartsArriveInRankOrderFromGraphsAndPlainStepsWithoutAllocating) {
  for (const RankLayout layout : {RankLayout{3, 2}, {2, 1}, {1, 4}}) {
    SCOPED_TRACE(layout.ToString());
    const auto ranks = StartRanks(layout);
    const gpu::emulator::Counts before = CountCalls();
    OnEachRank(layout, [&](int i) {
      for (const Batch& batch : {Tokens(1, 5), Tokens(16), Tokens(kMaxRows)}) {
        ranks[i]->rig.Step(batch);
        ExpectResults(layout, i, *ranks[i], batch);
      }
    });
    EXPECT_EQ(CountCalls().replays, before.replays + 2 * layout.size());
    EXPECT_EQ(CountCalls().allocations, before.allocations);
  }
}

TEST(NcclCollectivesTest, OneRankMayQueueASecondStepWhileAnotherDoesNot) {
  const RankLayout layout{2, 1};
  const auto ranks = StartRanks(layout);
  const Batch first = Tokens(kMaxRows);
  const Batch second = Tokens(4, 7);
  OnEachRank(layout, [&](int i) {
    Backend& backend = ranks[i]->rig.backend();
    backend.Launch(first, nullptr);
    if (i == 1) {
      EXPECT_OK(backend.Wait());
    }
    backend.Launch(second, nullptr);
    if (i == 0) {
      EXPECT_OK(backend.Wait());
    }
    EXPECT_OK(backend.Wait());
    ExpectResults(layout, i, *ranks[i], second);
  });
}

TEST(NcclCollectivesTest, AStepWhoseExchangeFailedGivesNoSamples) {
  const RankLayout layout{1, 2};
  const auto ranks = StartRanks(layout);
  const absl::Cleanup mend = [] { nccl_fault = NcclFault::kNone; };
  nccl_fault = NcclFault::kReported;
  const Batch batch = Tokens(1);
  OnEachRank(layout, [&](int i) {
    ranks[i]->rig->Launch(batch, nullptr);
    EXPECT_THAT(ranks[i]->rig->Wait(), IsError(absl::StatusCode::kInternal, "NCCL"));
  });
}

TEST(NcclCollectivesTest, RanksWhoseBytesDoNotArriveRefuseToStart) {
  const RankLayout layout{2, 1};
  const std::string rendezvous = NewNcclRendezvous(layout).value();
  const absl::Cleanup mend = [] { nccl_fault = NcclFault::kNone; };
  nccl_fault = NcclFault::kSilent;
  OnEachRank(layout, [&](int i) {
    Rig rig(kEmulator);
    EXPECT_THAT(JoinNcclCollectives(rendezvous, layout, i, rig.backend()),
                IsError(absl::StatusCode::kDataLoss, "wrong bytes"));
  });
}

TEST(NcclCollectivesTest, RefusesARendezvousThatIsNotItsOwn) {
  const RankLayout layout{2, 2};
  const std::string own = NewNcclRendezvous(layout).value();
  const auto refused = IsError(absl::StatusCode::kInvalidArgument, "rendezvous");
  Rig rig(kEmulator);
  EXPECT_THAT(JoinNcclCollectives(own, {2, 1}, 0, rig.backend()), refused);
  EXPECT_THAT(JoinNcclCollectives(own, layout, 4, rig.backend()), refused);
  EXPECT_THAT(JoinNcclCollectives("x" + own.substr(1), layout, 0, rig.backend()), refused);
}

}  // namespace
}  // namespace baton::suite
