#include "router/placer.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/testing.h"
#include "baton/internal/v1/node.pb.h"

namespace baton {
namespace {

using ::testing::_;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::SizeIs;

constexpr int kBlockSize = 16;
constexpr int kPromptTokens = 160;
constexpr NodeId kLocal = -1;

std::shared_ptr<const PromptKeys> Prompt(TokenId first, int tokens = kPromptTokens) {
  std::vector<TokenId> ids(tokens);
  std::iota(ids.begin(), ids.end(), first);
  return std::make_shared<PromptKeys>(HashPrompt(ids, kBlockSize));
}

TEST(HashPrompt, NamesWholeBlocksAsNodesDo) {
  const std::vector<TokenId> ids = {1, 2, 3, 4, 5};
  const BlockHash first = HashBlock({}, std::span(ids).first(2));
  EXPECT_THAT(HashPrompt(ids, 2).keys,
              ElementsAre(KeyOf(first), KeyOf(HashBlock(first, std::span(ids).subspan(2, 2)))));
  EXPECT_THAT(HashPrompt(ids, 0).keys, SizeIs(0));
}

TEST(MatchPrefix, FindsEveryLengthWhateverTheFirstIndexHolds) {
  const std::vector<BlockKey> keys = Prompt(0)->keys;
  std::vector<PrefixIndex> indexes(keys.size() + 1);
  std::vector<const PrefixIndex*> pointers(indexes.size());
  std::vector<int> lengths(indexes.size());
  for (int length = 0; length < indexes.size(); ++length) {
    indexes[length].insert(keys.begin(), keys.begin() + length);
    pointers[length] = &indexes[length];
    lengths[length] = length;
  }
  for (int turns = indexes.size(); turns > 0; --turns) {
    EXPECT_EQ(MatchPrefix(pointers, keys), lengths);
    std::ranges::rotate(pointers, pointers.begin() + 1);
    std::ranges::rotate(lengths, lengths.begin() + 1);
  }
  EXPECT_THAT(MatchPrefix(pointers, {}), Each(0));
}

// Decode node 0, and prefill nodes 1 and 2.
class PlacerTest : public testing::Test {
 protected:
  PlacerTest() { Start({}); }

  static wire::NodeStatus Idle(wire::Role role = wire::ROLE_PREFILL) {
    wire::NodeStatus status;
    status.set_role(role);
    status.set_max_model_len(1024);
    status.set_block_size(kBlockSize);
    status.mutable_load()->set_total_blocks(1000);
    status.mutable_load()->set_available_blocks(1000);
    return status;
  }
  static wire::NodeStatus Queued(int tokens) {
    wire::NodeStatus status = Idle();
    status.mutable_load()->set_queued_tokens(tokens);
    return status;
  }
  static wire::NodeStatus Caching(const PromptKeys& prompt) {
    wire::NodeStatus status = Idle();
    status.mutable_cache()->mutable_added()->Add(prompt.keys.begin(), prompt.keys.end());
    return status;
  }

  void Start(PlacementOptions options) {
    placer_.emplace(options);
    Report(0, Idle(wire::ROLE_DECODE));
    Report(1, Idle());
    Report(2, Idle());
  }
  void Report(NodeId id, const wire::NodeStatus& status) {
    placer_->OnStatus(id, absl::StrCat("node", id), status);
  }
  Placement Send(const std::string& id, std::shared_ptr<const PromptKeys> prompt = nullptr,
                 int tokens = kPromptTokens) {
    return std::get<Placement>(
        placer_->Place(id, {.known_tokens = tokens, .total_tokens = tokens}, std::move(prompt)));
  }
  // The prefill nodes that a prompt may go to now.
  std::set<NodeId> Choices(const std::shared_ptr<const PromptKeys>& prompt = nullptr) {
    std::set<NodeId> choices;
    for (int i = 0; i < 40; ++i) {
      const std::string id = absl::StrCat("probe", i);
      choices.insert(Send(id, prompt).prefill.value_or(kLocal));
      placer_->OnJobEnd(id);
    }
    return choices;
  }

  std::optional<Placer> placer_;
};

TEST_F(PlacerTest, FollowsWhatEachCacheGainsAndLoses) {
  const auto prompt = Prompt(0);
  Report(2, Caching(*prompt));
  EXPECT_THAT(Choices(prompt), ElementsAre(2));
  EXPECT_THAT(Choices(Prompt(0, 128)), ElementsAre(2));
  EXPECT_THAT(Choices(Prompt(1)), ElementsAre(1, 2));

  Report(1, Caching(*Prompt(0, 80)));
  wire::NodeStatus status = Idle();
  status.mutable_cache()->mutable_removed()->Add(prompt->keys.begin() + 1, prompt->keys.end());
  Report(2, status);
  EXPECT_THAT(Choices(prompt), ElementsAre(1));

  status = Idle();
  status.mutable_cache()->set_reset(true);
  Report(1, status);
  Report(2, status);
  EXPECT_THAT(Choices(prompt), ElementsAre(1, 2));
}

TEST_F(PlacerTest, ForgetsANodeThatIsDownAndItsCache) {
  Report(2, Caching(*Prompt(0)));
  Send("a", Prompt(0));
  placer_->OnNodeDown(2);
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1));
  placer_->OnFirstToken("a");
  Report(2, Idle());
  placer_->OnJobEnd("a");
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1, 2));
}

TEST_F(PlacerTest, KeepsNoMoreKeysThanTheNodeHasBlocks) {
  wire::NodeStatus status = Caching(*Prompt(0));
  status.mutable_load()->set_total_blocks(9);
  Report(2, status);
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1, 2));
}

TEST_F(PlacerTest, LeastLoadedIgnoresCaches) {
  Start({.routing_policy = RoutingPolicy::kLeastLoaded});
  Report(2, Caching(*Prompt(0)));
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1, 2));
  Report(2, Queued(200));
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1));
  EXPECT_EQ(placer_->BlockSize(), 0);
}

TEST_F(PlacerTest, RoundRobinTakesTurns) {
  Start({.routing_policy = RoutingPolicy::kRoundRobin});
  Report(3, Queued(100'000));
  std::vector<NodeId> turns(9);
  for (int i = 0; i < 9; ++i) turns[i] = *Send(absl::StrCat(i)).prefill;
  EXPECT_THAT(std::set(turns.begin(), turns.begin() + 3), ElementsAre(1, 2, 3));
  for (int i = 3; i < 9; ++i) EXPECT_EQ(turns[i], turns[i - 3]);
}

TEST_F(PlacerTest, ABurstBetweenReportsIsSpreadEvenly) {
  Report(3, Idle(wire::ROLE_DECODE));
  std::map<NodeId, int> jobs;
  for (int i = 0; i < 40; ++i) {
    const Placement placement = Send(absl::StrCat(i));
    ++jobs[placement.decode];
    ++jobs[*placement.prefill];
  }
  EXPECT_THAT(jobs, Each(Pair(_, 20)));
}

TEST_F(PlacerTest, AJobCountsTwiceUntilAReportShowsIt) {
  Report(2, Queued(1000));
  ASSERT_EQ(Send("a", nullptr, 800).prefill, 1);
  Report(2, Queued(1200));
  Report(1, Idle());
  EXPECT_THAT(Choices(), ElementsAre(2));

  wire::NodeStatus status = Queued(100);
  status.add_arrived_jobs("a");
  Report(1, status);
  EXPECT_THAT(Choices(), ElementsAre(1));
}

TEST_F(PlacerTest, KeepsOffANodeWhoseLatestJobWasAnotherRouters) {
  const auto percent_to_node_1 = [&] {
    int count = 0;
    for (int i = 0; i < 100; ++i) {
      count += Send(absl::StrCat(i)).prefill == 1;
      placer_->OnJobEnd(absl::StrCat(i));
    }
    return count;
  };
  wire::NodeStatus status = Idle();
  status.add_arrived_jobs("theirs");
  Report(1, status);
  EXPECT_LT(percent_to_node_1(), 25);

  Report(2, Queued(1000));
  ASSERT_EQ(Send("ours").prefill, 1);
  status.add_arrived_jobs("ours");
  Report(1, status);
  Report(2, Idle());
  EXPECT_NEAR(percent_to_node_1(), 50, 15);
}

TEST_F(PlacerTest, AJobThatNoReportShowsIsUncountedOnce) {
  Send("a");
  Send("b");
  placer_->OnJobEnd("a");
  for (int repeat = 0; repeat < 2; ++repeat) {
    placer_->OnFirstToken("a");
    placer_->OnFirstToken("b");
    EXPECT_THAT(Choices(), ElementsAre(1, 2));
    placer_->OnJobEnd("a");
    placer_->OnJobEnd("b");
  }
}

TEST_F(PlacerTest, APromptFollowsItsTwinUntilAReportCanHaveListedIt) {
  const NodeId node = *Send("a", Prompt(0)).prefill;
  Report(node, Idle());
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(node));
  placer_->OnFirstToken("a");
  placer_->OnJobEnd("a");
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(node));
  Report(node, Idle());
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1, 2));
}

TEST_F(PlacerTest, APromptThatWasCancelledAttractsNothing) {
  Send("a", Prompt(0));
  placer_->OnJobEnd("a");
  EXPECT_THAT(Choices(Prompt(0)), ElementsAre(1, 2));
}

TEST_F(PlacerTest, SkipsNodesThatDrainStallOrAreFull) {
  std::vector statuses(3, Idle());
  statuses[0].set_draining(true);
  statuses[1].set_stalled(true);
  statuses[2].mutable_load()->set_waiting(4);
  statuses[2].mutable_load()->set_max_waiting(4);
  for (const wire::NodeStatus& status : statuses) {
    Report(1, status);
    EXPECT_THAT(Choices(), ElementsAre(2));
    Report(1, Idle());
    EXPECT_THAT(Choices(), ElementsAre(1, 2));
  }
}

TEST_F(PlacerTest, SkipsPrefillNodesWithAnotherFingerprint) {
  wire::NodeStatus status = Idle();
  (*status.mutable_fingerprint()->mutable_numerics())["device"] = "other";
  Report(1, status);
  EXPECT_THAT(Choices(), ElementsAre(2));
  status = Idle();
  (*status.mutable_fingerprint()->mutable_model())["weights"] = "other";
  Report(2, status);
  EXPECT_THAT(Choices(), ElementsAre(kLocal));
}

TEST_F(PlacerTest, ExpectsNoHitAtDecodeOnKvOfUnlikeNumerics) {
  for (const bool unlike : {false, true}) {
    Start({.disaggregate = Disaggregate::kAuto});
    for (const NodeId id : {0, 1, 2}) {
      wire::NodeStatus status = Idle(id == 0 ? wire::ROLE_DECODE : wire::ROLE_PREFILL);
      status.mutable_load()->set_running(id == 0 ? 8 : 0);
      status.mutable_costs()->set_row_seconds(0.001);
      status.mutable_costs()->set_handoff_seconds(0.1);
      wire::Fingerprint& fingerprint = *status.mutable_fingerprint();
      fingerprint.set_allows_unlike_numerics(true);
      (*fingerprint.mutable_numerics())["ranks"] = unlike && id == 0 ? "2" : "1";
      Report(id, status);
    }
    const auto prompt = Prompt(0, 1000);
    ASSERT_TRUE(Send("first", prompt, 1000).prefill.has_value());
    EXPECT_EQ(Send("second", prompt, 1000).prefill.has_value(), unlike);
  }
}

TEST_F(PlacerTest, SkipsPrefillNodesThatTheDecodeNodeCannotReach) {
  wire::NodeStatus status = Idle(wire::ROLE_DECODE);
  status.add_unreachable_prefill("node1");
  status.add_unreachable_prefill("node3");
  Report(0, status);
  Report(3, Idle());
  EXPECT_THAT(Choices(), ElementsAre(2));
  Report(0, Idle(wire::ROLE_DECODE));
  EXPECT_THAT(Choices(), ElementsAre(1, 2, 3));
}

TEST_F(PlacerTest, LimitsComeFromDecodeNodesThatTakeRequests) {
  wire::NodeStatus status = Idle(wire::ROLE_DECODE);
  status.set_max_model_len(4096);
  status.set_block_size(32);
  Report(3, status);
  Report(4, status);
  EXPECT_EQ(placer_->MaxModelLen(), 4096);
  EXPECT_EQ(placer_->BlockSize(), 32);
  status.set_draining(true);
  Report(3, status);
  placer_->OnNodeDown(4);
  EXPECT_EQ(placer_->MaxModelLen(), 1024);
  wire::NodeStatus shorter = status;
  shorter.set_draining(false);
  for (const int length : {1008, 512}) {
    shorter.set_max_model_len(length);
    Report(length, shorter);
    EXPECT_EQ(placer_->SharedModelLen(), 1008);
    EXPECT_EQ(placer_->MaxModelLen(), 1024);
  }
  placer_->OnNodeDown(1008);
  placer_->OnNodeDown(512);
  EXPECT_EQ(placer_->BlockSize(), kBlockSize);
}

}  // namespace
}  // namespace baton
