#include "backend/rank_layout.h"

#include "base/testing.h"

namespace baton {
namespace {

using testing::ElementsAre;

TEST(ContextShardTest, EachPositionHasOneRankAndTheNextLocalNumberThere) {
  for (const int ranks : {1, 2, 4}) {
    for (const int interleave : {1, 16, 128}) {
      std::vector<int> counts(ranks);
      for (int position = 0; position < 1100; ++position) {
        const int owner = position / interleave % ranks;
        for (int rank = 0; rank < ranks; ++rank) {
          const ContextShard shard{ranks, rank, interleave};
          ASSERT_EQ(shard.Holds(position), rank == owner);
          ASSERT_EQ(shard.Count(position), counts[rank]);
        }
        ASSERT_EQ((ContextShard{ranks, owner, interleave}.Position(counts[owner])), position);
        ++counts[owner];
      }
    }
  }
}

TEST(RankLayoutTest, ARanksQueriesReadItsOwnKvHeads) {
  const RankLayout layout{.tensor = 4, .context = 2};
  for (const int kv_heads : {1, 2, 4, 8}) {
    for (int rank = 0; rank < layout.size(); ++rank) {
      const IndexRange queries = layout.Heads(rank, 16);
      const IndexRange keys = layout.Heads(rank, kv_heads);
      for (int i = 0; i < queries.count; ++i) {
        EXPECT_EQ(keys.first + i / (queries.count / keys.count),
                  (queries.first + i) / (16 / kv_heads));
      }
    }
  }
  EXPECT_TRUE(layout.Divides(12, 2));
  EXPECT_FALSE(layout.Divides(12, 3));
  EXPECT_FALSE(layout.Divides(6, 2));
}

TEST(RankLayoutTest, SharesAreEqualMultiplesOf32) {
  EXPECT_EQ(RankLayout().Share(0, 499), (IndexRange{0, 499}));
  EXPECT_EQ(RankLayout{4}.Share(3, 499), (IndexRange{384, 128}));
  EXPECT_EQ(RankLayout{8}.Share(1, 29568), (IndexRange{3712, 3712}));  // Qwen2.5-72B's MLP.
}

TEST(RankLayoutTest, ABlockGivesEachRankWholeRuns) {
  EXPECT_EQ((RankLayout{4, 1, 128}.BlockSize(16)), 16);
  EXPECT_EQ((RankLayout{1, 4, 1}.BlockSize(16)), 32);
  EXPECT_EQ((RankLayout{1, 4, 128}.BlockSize(16)), 512);
  EXPECT_EQ((RankLayout{1, 2, 16}.BlockSize(64)), 64);
  const KvShape own = RankLayout{2, 2}.RankShape({64, 128, {8, 1, 2}});
  EXPECT_EQ(own.block_size, 32);
  EXPECT_THAT(own.kv_heads, ElementsAre(4, 1, 1));
}

}  // namespace
}  // namespace baton
