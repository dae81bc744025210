// The prefill role inside a NodeCore.
#include <algorithm>
#include <iterator>

#include "base/testing.h"
#include "node/node_testing.h"
#include "prefill_node/prefill_role.h"

namespace baton {
namespace {

using absl::StatusCode;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

class PrefillNodeTest : public testing::Test, public NodeBench<PrefillRole> {
 protected:
  // No two prompts share a block.
  void Start(StreamId id, int prompt_tokens, int priority = 0) {
    wire::PrefillRequest request;
    wire::Job& job = *request.mutable_job() = CountingJob(prompt_tokens, 3);
    job.set_id("job-" + std::to_string(id));
    job.set_prompt(0, static_cast<int>(id));
    job.set_priority(priority);
    Call(id, request, "decode");
  }

  void Fence(StreamId id) {
    role.OnKvDone(id, {});
    Settle();
  }
};

TEST_F(PrefillNodeTest, ReportsItsQueueRefusesWhenFullAndServesTheUrgentFirst) {
  Start(1, 60);
  Start(2, 60);
  Start(3, 60, -1);
  Start(4, 60);
  EXPECT_THAT(ends.at(4), IsError(StatusCode::kResourceExhausted, "queue is full"));
  Heartbeat();
  EXPECT_THAT(statuses.back().arrived_jobs(), ElementsAre("job-1", "job-2", "job-3"));
  EXPECT_EQ(statuses.back().load().queued_tokens(), 180);
  for (const StreamId id : {1, 3, 2}) {
    RunAll();
    Fence(id);
    EXPECT_OK(ends.at(id));
  }
}

TEST_F(PrefillNodeTest, KeepsAPromptsKvForASlowDecodeNodeHoweverOthersPressAndStaysHealthy) {
  Start(1, 32);
  RunAll();
  const std::vector<BlockId> blocks = std::get<PrefillRole::BeginKv>(actions.at(0)).blocks;
  const auto kv = [&] {
    std::vector<uint64_t> slots;
    for (const BlockId id : blocks) std::ranges::copy(model.block(id), std::back_inserter(slots));
    return slots;
  };
  const std::vector<uint64_t> before = kv();
  for (StreamId id = 2; id < 10; ++id) {
    Start(id, 32, -1);
    RunAll();
    Fence(id);
  }
  Start(10, 60, -1);
  Wait(seconds(120));
  EXPECT_EQ(kv(), before);
  EXPECT_TRUE(IsHealthy());
  EXPECT_TRUE(role.Serves(1));
  Fence(1);
  EXPECT_NE(running, nullptr);
}

TEST_F(PrefillNodeTest, IsCleanAtOnceAfterEachOfManyRequestsIsDroppedLate) {
  for (StreamId id = 1; id < 100; ++id) {
    Start(id, 20);
    for (int steps = 0; steps < id % 3; ++steps) Step();
    role.OnHangUp(id);
    Fence(id);
    RunAll();
    ASSERT_EQ(metrics.held_blocks.Value(), 0);
    ASSERT_EQ(metrics.transferring_requests.Value(), 0);
  }
}

TEST_F(PrefillNodeTest, ADrainFinishesPromptsAndTheirTransfers) {
  Start(1, 20);
  core.Drain(now);
  Start(2, 20);
  EXPECT_THAT(ends.at(2), IsError(StatusCode::kAborted, "draining"));
  RunAll();
  Wait(seconds(10));
  EXPECT_FALSE(closing_links);
  has_links = true;
  Fence(1);
  EXPECT_OK(ends.at(1));
  Wait(seconds(1));
  EXPECT_TRUE(closing_links);
  EXPECT_FALSE(core.drained());
  has_links = false;
  Wait(NodeCore::kTickPeriod);
  EXPECT_TRUE(core.drained());
}

// Its links still beat, so nothing else would tell the decode node.
TEST_F(PrefillNodeTest, AStallEndsTheCallsOfDecodeNodes) {
  Start(1, 60);
  Start(2, 60);
  Wait(seconds(59));
  EXPECT_THAT(ends, IsEmpty());
  Wait(seconds(1));
  EXPECT_THAT(ends, ElementsAre(Key(1), Key(2)));
  EXPECT_THAT(ends[2], IsError(StatusCode::kUnavailable, "stalled"));
}

}  // namespace
}  // namespace baton
