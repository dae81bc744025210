// The plan for random pairs of layouts, against an oracle that shares no arithmetic with it.
#include "kvtransfer/transfer_plan.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backend/cpu/kv_pool.h"
#include "base/testing.h"

namespace baton::handoff {
namespace {

struct Case {
  KvShape whole;
  RankLayout from;
  RankLayout to;

  std::string ToString() const {
    return absl::StrCat(from.ToString(), " to ", to.ToString(), " in blocks of ", whole.block_size);
  }
};

Case RandomCase(int seed, int most_context, int most_interleave) {
  std::mt19937 random(seed);
  const auto pick = [&](const std::vector<int>& values) {
    return values[random() % values.size()];
  };
  const auto power_of_two = [&](unsigned most) { return 1 << random() % std::bit_width(most); };
  const auto layout = [&] {
    return RankLayout{pick({1, 1, 2, 2, 3, 4, 4, 6, 8}), power_of_two(most_context),
                      power_of_two(most_interleave)};
  };
  Case test{.from = layout(), .to = layout()};
  test.whole = {.block_size = test.from.BlockSize(test.to.BlockSize(pick({8, 16, 64}))),
                .head_size = 64,
                .draft_layers = pick({0, 1, 2}),
                .draft_head_size = 128,
                .fp8 = pick({0, 1}) == 1};
  while (test.whole.num_layers() < 4) {
    const int heads = pick({1, 1, 2, 3, 4, 6, 8, 12, 24});
    const auto fits = [&](int ranks) { return heads % ranks == 0 || ranks % heads == 0; };
    if (fits(test.from.tensor) && fits(test.to.tensor)) test.whole.kv_heads.push_back(heads);
  }
  return test;
}

// The oracle. A rank holds the KV heads that its share of 24 query heads reads...
std::vector<int> HeadsAt(const RankLayout& layout, int rank, int kv_heads) {
  std::set<int> heads;
  for (int query = 0; query < 24; ++query) {
    if (query / (24 / layout.tensor) == rank % layout.tensor) heads.insert(query / (24 / kv_heads));
  }
  return {heads.begin(), heads.end()};
}

// ...at the positions that come to it when runs are dealt out in turn.
std::vector<int> Dealt(int count, int ranks, int rank, int interleave) {
  std::vector<int> positions;
  for (int position = 0; position < count; ++position) {
    if (position / interleave % ranks == rank) positions.push_back(position);
  }
  return positions;
}

std::vector<int> PositionsAt(const RankLayout& layout, int rank, int block_size) {
  return Dealt(block_size, layout.context, rank / layout.tensor, layout.interleave);
}

// One key and its value: the layer, the model's KV head, and the position in the block.
using Entry = std::tuple<int, int, int>;

// What a part of that rank's block holds, in the order in which it is packed.
std::vector<Entry> Entries(const KvShape& whole, const RankLayout& layout, const Lane::End& end) {
  const std::vector<int> positions = PositionsAt(layout, end.rank, whole.block_size);
  const auto [ranks, rank, interleave] = end.part.slots;
  const std::vector<int> slots = Dealt(positions.size(), ranks, rank, interleave);
  std::vector<Entry> entries;
  for (int layer = 0; layer < whole.num_layers(); ++layer) {
    const std::vector<int> heads = HeadsAt(layout, end.rank, whole.kv_heads[layer]);
    const auto [first, count] =
        end.part.heads.empty() ? IndexRange(0, heads.size()) : end.part.heads.at(layer);
    for (int head = first; head < first + count; ++head) {
      for (const int slot : slots) entries.emplace_back(layer, heads.at(head), positions[slot]);
    }
  }
  return entries;
}

TEST(TransferPlan, DeliversEveryEntryExactlyOnceToEveryRankThatNeedsIt) {
  for (int seed = 0; seed < 200; ++seed) {
    const Case test = seed % 20 == 0 ? RandomCase(seed, 4, 256) : RandomCase(seed, 16, 8);
    SCOPED_TRACE(test.ToString());
    std::vector<std::vector<Entry>> delivered(test.to.size());
    for (const Lane& lane : PlanLanes(test.whole, test.from, test.to)) {
      const std::vector<Entry> sent = Entries(test.whole, test.from, lane.from);
      ASSERT_FALSE(sent.empty());
      ASSERT_TRUE(sent == Entries(test.whole, test.to, lane.to));
      std::ranges::copy(sent, std::back_inserter(delivered.at(lane.to.rank)));
    }
    for (int rank = 0; rank < test.to.size(); ++rank) {
      std::ranges::sort(delivered[rank]);
      ASSERT_TRUE(delivered[rank] == Entries(test.whole, test.to, {rank})) << "rank " << rank;
    }
  }
}

// A rank's real pool of three blocks. `blocks` are filled as the model would fill them.
std::unique_ptr<cpu::KvPool> NewPool(const KvShape& whole, const RankLayout& layout, int rank,
                                     const std::vector<BlockId>& blocks) {
  // Each entry begins at another place in it, and reads it as BF16 or as floats.
  static const std::vector<float> noise = [] {
    std::vector<float> values(1 << 17);
    std::mt19937 random(1);
    std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
    return values;
  }();
  auto pool = cpu::KvPool::Create(KvLayout(layout.RankShape(whole), 3)).value();
  const std::vector<int> positions = PositionsAt(layout, rank, whole.block_size * blocks.size());
  for (int layer = 0; layer < whole.num_layers(); ++layer) {
    const std::vector<int> heads = HeadsAt(layout, rank, whole.kv_heads[layer]);
    for (int head = 0; head < std::ssize(heads); ++head) {
      for (int local = 0; local < std::ssize(positions); ++local) {
        const float* key = &noise.at((positions[local] * 24 + heads[head]) * 4 + layer);
        pool->Store({layer, head, blocks}, local, key, key + (1 << 16));
      }
    }
  }
  return pool;
}

TEST(TransferPlan, LeavesEachCpuPoolAsIfItsRankHadComputedTheKv) {
  for (int seed = 0; seed < 40; ++seed) {
    // The first has lanes of a single slot.
    const Case test =
        seed == 0 ? Case{{128, 64, {1}}, {1, 16, 1}, {1, 16, 8}} : RandomCase(seed, 4, 32);
    SCOPED_TRACE(test.ToString());
    const KvRegion sent{0, test.whole.num_layers(), {2, 0}};
    const KvRegion received{0, test.whole.num_layers(), {1, 2}};
    std::vector<std::unique_ptr<cpu::KvPool>> senders(test.from.size());
    for (int rank = 0; rank < test.from.size(); ++rank) {
      senders[rank] = NewPool(test.whole, test.from, rank, sent.blocks);
    }
    const std::vector<Lane> lanes = PlanLanes(test.whole, test.from, test.to);
    for (int rank = 0; rank < test.to.size(); ++rank) {
      const auto pool = NewPool(test.whole, test.to, rank, {});
      const KvShape& shape = pool->layout().shape();
      size_t bytes = 0;
      for (const Lane& lane : lanes) {
        if (lane.to.rank != rank) continue;
        std::vector<std::byte> staging(2 * lane.to.part.RunBytes(shape, 0, shape.num_layers()));
        ASSERT_OK(senders[lane.from.rank]->PackPart(sent, lane.from.part, staging.data()));
        ASSERT_OK(pool->UnpackPart(received, lane.to.part, staging.data()));
        bytes += staging.size();
      }
      const auto expected = NewPool(test.whole, test.to, rank, received.blocks);
      ASSERT_EQ(std::memcmp(pool->data(), expected->data(), pool->layout().bytes()), 0) << rank;
      ASSERT_EQ(bytes, 2 * shape.BlockBytes()) << rank;
    }
  }
}

TEST(TransferPlan, LikeLayoutsPairRankWithRankAndSendWholeBlocks) {
  for (int seed = 0; seed < 50; ++seed) {
    const auto [whole, layout, unused] = RandomCase(seed, 16, 256);
    const KvShape shape = layout.RankShape(whole);
    const std::vector<Lane> lanes = PlanLanes(whole, layout, layout);
    ASSERT_EQ(lanes.size(), layout.size());
    for (const Lane& lane : lanes) {
      EXPECT_EQ(lane.from.rank, lane.to.rank);
      EXPECT_EQ(lane.from.part.RunBytes(shape, 0, shape.num_layers()), shape.BlockBytes());
    }
  }
}

TEST(TransferPlan, TheHoldersOfAReplicatedHeadSendEqualShares) {
  const KvShape whole{16, 64, {1, 4, 1, 4, 1, 4, 1, 4}};
  const RankLayout from{.tensor = 4};
  for (const int tensor : {1, 2}) {
    std::map<int, size_t> sent;
    for (const Lane& lane : PlanLanes(whole, from, {tensor})) {
      sent[lane.from.rank] += lane.from.part.RunBytes(from.RankShape(whole), 0, 8);
    }
    EXPECT_THAT(sent, testing::AllOf(testing::SizeIs(4),
                                     testing::Each(testing::Pair(testing::_, sent.at(0)))));
  }
}

TEST(TransferPlan, EveryRankIsBusyThroughoutAnExchangeOfAllWithAll) {
  const std::vector<Lane> lanes = PlanLanes({32, 64, {4}}, {.tensor = 4}, {.context = 4});
  ASSERT_EQ(lanes.size(), 16);
  EXPECT_EQ(MostLanes(lanes, Direction::kSend), 4);
  // When each rank is next free, if a lane takes one unit of time.
  std::vector<int> senders(4);
  std::vector<int> receivers(4);
  for (const Lane& lane : lanes) {
    int& sender = senders[lane.from.rank];
    int& receiver = receivers[lane.to.rank];
    sender = receiver = std::max(sender, receiver) + 1;
  }
  EXPECT_THAT(receivers, testing::Each(4));
}

TEST(CheckLayout, RefusesWhatCannotHoldTheBlocks) {
  const KvShape whole{32, 64, {4, 1}};
  for (const RankLayout& layout : {RankLayout{}, {8, 4, 8}, {2, 2, 16}}) {
    EXPECT_OK(CheckLayout(whole, layout));
  }
  for (const RankLayout& layout : {RankLayout{0, 1, 1},
                                   {-2, 1, 1},
                                   {3, 1, 1},
                                   {1 << 30, 4, 1},
                                   {1, 0, 1},
                                   {1, 3, 1},
                                   {1, 8, 1},
                                   {1, 2, 0},
                                   {1, 2, 3},
                                   {1, 2, 32},
                                   {1, 4, 1 << 30}}) {
    EXPECT_THAT(CheckLayout(whole, layout),
                IsError(absl::StatusCode::kInvalidArgument, layout.ToString()));
  }
}

}  // namespace
}  // namespace baton::handoff
