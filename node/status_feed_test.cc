#include "node/status_feed.h"

#include <random>
#include <set>

#include "base/testing.h"

namespace baton {
namespace {

using std::chrono::milliseconds;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class StatusFeedTest : public testing::Test {
 protected:
  std::vector<StatusFeed::Write> After(Duration delay) { return feed_.Publish(now_ += delay); }

  void Toggle(BlockKey key) {
    const bool cached = cache_.erase(key) == 0;
    if (cached) cache_.insert(key);
    feed_.OnCacheChange(key, cached);
  }

  Deadline now_;
  wire::NodeStatus state_;
  std::set<BlockKey> cache_;
  std::set<StreamId> blocked_;
  StatusFeed feed_{{.state = [this](Deadline) { return state_; },
                    .cached_keys = [this] { return std::vector(cache_.begin(), cache_.end()); },
                    .unsent = [this](StreamId id) { return blocked_.count(id) * 2; }}};
};

TEST_F(StatusFeedTest, AnswersAtOnceAndOtherwiseWritesOnlyNewsAndNotTooOften) {
  feed_.OnAsked(1);
  EXPECT_THAT(After({}), SizeIs(1));
  feed_.OnAsked(1);
  EXPECT_THAT(After({}), SizeIs(1));
  EXPECT_THAT(After(milliseconds(500)), IsEmpty());

  int written = 0;
  for (int running = 1; running <= 1000; ++running) {
    state_.mutable_load()->set_running(running);
    written += After(milliseconds(1)).size();
  }
  EXPECT_EQ(written, 20);
  state_.set_draining(true);
  feed_.Hurry();
  EXPECT_TRUE(After({}).at(0).message.draining());

  feed_.OnEnd(1);
  feed_.Hurry();
  EXPECT_THAT(After(milliseconds(500)), IsEmpty());
}

TEST_F(StatusFeedTest, IsAcceptedWhileThereAreRoutersAndAllAgree) {
  EXPECT_FALSE(feed_.accepted());
  feed_.SetAccepted(1, true);
  EXPECT_TRUE(feed_.accepted());
  feed_.SetAccepted(2, false);
  EXPECT_FALSE(feed_.accepted());
  feed_.OnEnd(2);
  EXPECT_TRUE(feed_.accepted());
  feed_.OnEnd(1);
  EXPECT_FALSE(feed_.accepted());
}

TEST_F(StatusFeedTest, EachRouterHearsOfAJobOnce) {
  feed_.OnAsked(1);
  feed_.OnAsked(2);
  After({});
  feed_.OnArrived("a");
  feed_.OnAsked(1);
  EXPECT_THAT(After({}).at(0).message.arrived_jobs(), ElementsAre("a"));
  feed_.OnArrived("b");
  const auto writes = After(StatusFeed::kMinGap);
  EXPECT_THAT(writes.at(0).message.arrived_jobs(), ElementsAre("b"));
  EXPECT_THAT(writes.at(1).message.arrived_jobs(), ElementsAre("a", "b"));
}

TEST_F(StatusFeedTest, KeepsLittleForARouterThatDoesNotReadAndServesTheOthers) {
  Toggle(0);
  feed_.OnAsked(1);
  feed_.OnAsked(2);
  After({});
  blocked_ = {1};
  for (BlockKey key = 0; key < 10000; ++key) {
    Toggle(key);
    Toggle(key + 1);
    feed_.OnArrived("job");
    feed_.OnAsked(1);
    ASSERT_THAT(After(StatusFeed::kMinGap), ElementsAre(testing::Field(&StatusFeed::Write::id, 2)));
  }
  blocked_.clear();
  const wire::NodeStatus status = After({}).at(0).message;
  EXPECT_THAT(status.cache().removed(), ElementsAre(0));
  EXPECT_THAT(status.cache().added(), ElementsAre(10000));
  EXPECT_EQ(status.arrived_jobs_size(), StatusFeed::kMaxArrivals);
}

TEST_F(StatusFeedTest, EveryStatusLeavesItsRouterWithTheNodesCache) {
  std::mt19937 random;
  std::map<StreamId, std::set<BlockKey>> copies;
  int checked = 0;
  for (int i = 0; i < 5000; ++i) {
    Toggle(random() % 16);
    const StreamId router = random() % 4;
    if (random() % 8 == 0) feed_.OnAsked(router);
    if (random() % 32 == 0) feed_.OnEnd(router);
    if (random() % 16 == 0) blocked_ = {router};
    for (const auto& [id, status] : After(milliseconds(7))) {
      std::set<BlockKey>& copy = copies[id];
      if (status.cache().reset()) copy.clear();
      for (const BlockKey key : status.cache().removed()) ASSERT_EQ(copy.erase(key), 1);
      for (const BlockKey key : status.cache().added()) ASSERT_TRUE(copy.insert(key).second);
      ASSERT_EQ(copy, cache_);
      ++checked;
    }
  }
  EXPECT_GT(checked, 1000);
}

}  // namespace
}  // namespace baton
