#include "router/placement_policy.h"

#include <array>
#include <map>

#include "base/testing.h"

namespace baton {
namespace {

using ::testing::_;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::Key;
using ::testing::Lt;
using ::testing::Pair;
using ::testing::VariantWith;

constexpr int kDraws = 200;
constexpr NodeId kLocal = -1;

// Decode nodes are 0, 1, ... and prefill nodes 1000, 1001, ...
class PlacementPolicy : public testing::Test {
 protected:
  PlacementPolicy() { Resize(2, 2); }

  void Resize(int prefill_nodes, int decode_nodes) {
    NodeSnapshot idle{.max_model_len = 8192, .pool_tokens = 100'000, .free_tokens = 100'000};
    cluster_ = {};
    for (idle.id = 0; idle.id < decode_nodes; ++idle.id) cluster_.decode.push_back(idle);
    for (idle.id = 1000; idle.id < 1000 + prefill_nodes; ++idle.id)
      cluster_.prefill.push_back(idle);
  }

  PlacementResult Result(uint64_t salt = 0) { return Place(cluster_, demand_, options_, salt); }

  // How often each node is chosen, over many salts.
  std::map<NodeId, int> Decodes() {
    std::map<NodeId, int> counts;
    for (int salt = 0; salt < kDraws; ++salt) ++counts[std::get<Placement>(Result(salt)).decode];
    return counts;
  }
  std::map<NodeId, int> Prefills() {
    std::map<NodeId, int> counts;
    for (int salt = 0; salt < kDraws; ++salt) {
      ++counts[std::get<Placement>(Result(salt)).prefill.value_or(kLocal)];
    }
    return counts;
  }

  NodeSnapshot& prefill(int index) { return cluster_.prefill[index]; }
  NodeSnapshot& decode(int index) { return cluster_.decode[index]; }

  ClusterSnapshot cluster_;
  Demand demand_{.known_tokens = 1000, .total_tokens = 2000};
  PlacementOptions options_;
};

auto Only(NodeId id) { return ElementsAre(Key(id)); }

TEST_F(PlacementPolicy, PrefillWeighsCachedPrefixAgainstQueuedTokens) {
  prefill(0).queued_tokens = 2000;
  EXPECT_THAT(Prefills(), Only(1001));
  prefill(0).cached_tokens = 896;
  EXPECT_THAT(Prefills(), Only(1000));
  prefill(0).queued_tokens = 50'000;
  EXPECT_THAT(Prefills(), Only(1001));
}

TEST_F(PlacementPolicy, DecodeWeighsCachedPrefixAgainstSequences) {
  decode(0).cached_tokens = 896;
  EXPECT_THAT(Decodes(), Only(0));
  decode(0).sequences = 20;
  EXPECT_THAT(Decodes(), Only(1));
}

TEST_F(PlacementPolicy, DecodePrefersMoreFreeBlocks) {
  decode(0).free_tokens = 50'000;
  EXPECT_THAT(Decodes(), Only(1));
}

TEST_F(PlacementPolicy, ABusyDecodeNodeBeatsOneWithoutRoomForThePrompt) {
  decode(0).pool_tokens = 8192;
  decode(0).free_tokens = 100;
  decode(1).sequences = 50;
  EXPECT_THAT(Decodes(), Only(1));
}

TEST_F(PlacementPolicy, TheOneNodeThatCachesThePromptIsFoundAmongMany) {
  Resize(128, 128);
  prefill(77).cached_tokens = decode(99).cached_tokens = 896;
  EXPECT_THAT(Prefills(), Only(1077));
  EXPECT_THAT(Decodes(), Only(99));
}

TEST_F(PlacementPolicy, RoutersWithOneSnapshotSpreadOverEqualNodes) {
  const auto about_half = Pair(_, AllOf(Gt(kDraws / 3), Lt(2 * kDraws / 3)));
  EXPECT_THAT(Prefills(), Each(about_half));
  EXPECT_THAT(Decodes(), Each(about_half));
}

TEST_F(PlacementPolicy, RoutersDoNotAllRushToTheOneIdleNodeAmongMany) {
  Resize(128, 1);
  for (int i = 1; i < 128; ++i) prefill(i).queued_tokens = 20'000;
  EXPECT_THAT(Prefills()[1000], AllOf(Gt(kDraws / 128 * 3), Lt(kDraws / 5)));
}

TEST_F(PlacementPolicy, RoundRobinTakesTheNodeUnusedLongestWhateverItsLoad) {
  options_.routing_policy = RoutingPolicy::kRoundRobin;
  prefill(0).last_turn = decode(1).last_turn = 1;
  prefill(1).queued_tokens = 50'000;
  decode(0).sequences = 100;
  EXPECT_THAT(Prefills(), Only(1001));
  EXPECT_THAT(Decodes(), Only(0));
}

TEST_F(PlacementPolicy, AResumedRequestMayGoToAFullNode) {
  Resize(1, 1);
  decode(0).full = true;
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kAllFull));
  demand_.resumed = true;
  EXPECT_THAT(Decodes(), Only(0));
}

TEST_F(PlacementPolicy, EveryPolicySkipsNodesThatAreFullExcludedOrTooShort) {
  Resize(4, 4);
  prefill(0).full = decode(0).full = true;
  demand_.excluded = {1, 1001};
  decode(2).max_model_len = 1999;
  decode(3).max_model_len = 2000;
  // A prefill node holds only the prompt and one token.
  prefill(2).max_model_len = demand_.known_tokens;
  prefill(3).max_model_len = demand_.known_tokens + 1;
  prefill(3).queued_tokens = decode(3).queued_tokens = 50'000;
  for (const RoutingPolicy policy :
       {RoutingPolicy::kCacheAware, RoutingPolicy::kLeastLoaded, RoutingPolicy::kRoundRobin}) {
    options_.routing_policy = policy;
    EXPECT_THAT(Prefills(), Only(1003));
    EXPECT_THAT(Decodes(), Only(3));
  }
}

TEST_F(PlacementPolicy, PairsOnlyNodesThatAreAlikeAndCanReachEachOther) {
  Resize(4, 1);
  prefill(0).fingerprint.model = 1;
  prefill(1).fingerprint.numerics = 1;
  const std::array unreachable = {1002};
  decode(0).unreachable = unreachable;
  EXPECT_THAT(Prefills(), Only(1003));
  prefill(3).full = true;
  EXPECT_THAT(Prefills(), Only(kLocal));
}

TEST_F(PlacementPolicy, PrefersADecodeNodeThatHasAPrefillNode) {
  decode(0).fingerprint.model = 1;
  decode(1).sequences = 5;
  EXPECT_THAT(Decodes(), Only(1));
  decode(1).full = true;
  EXPECT_THAT(Prefills(), Only(kLocal));
}

TEST_F(PlacementPolicy, WithoutPrefillNodesTheCachedPrefixIsWorthAQueue) {
  Resize(0, 2);
  decode(0).queued_tokens = 2000;
  EXPECT_THAT(Decodes(), Only(1));
  decode(0).cached_tokens = 896;
  EXPECT_THAT(Decodes(), Only(0));
}

TEST_F(PlacementPolicy, SaysWhyThereIsNoPlacement) {
  decode(0).full = true;
  demand_.excluded = {1};
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kAllFull));
  demand_.total_tokens = 8193;
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kNeverFits));
  cluster_.decode.clear();
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kNoneUp));
}

TEST_F(PlacementPolicy, AStreamResumesOnItsModelAndOnOtherNumericsOnlyAsALastResort) {
  Resize(0, 3);
  demand_.resume_on = decode(0).fingerprint = {.model = 7, .numerics = 1};
  decode(0).sequences = 100;
  decode(1).fingerprint = {.model = 7, .numerics = 2};
  EXPECT_THAT(Decodes(), Only(0));
  decode(0).full = true;
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kAllFull));
  decode(0).full = false;
  demand_.excluded = {0};
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kAllFull));
  cluster_.decode.erase(cluster_.decode.begin());
  EXPECT_THAT(Decodes(), Only(1));
  EXPECT_EQ(std::get<Placement>(Result()).fingerprint.numerics, 2);
  cluster_.decode.erase(cluster_.decode.begin());
  EXPECT_THAT(Result(), VariantWith<NoPlacement>(NoPlacement::kNoneUp));
}

// A busy decode node that caches all but 8 tokens: 0.16 ms of rows against a handoff of 5 ms.
class AutoPlacement : public PlacementPolicy {
 protected:
  AutoPlacement() {
    Resize(1, 1);
    options_.disaggregate = Disaggregate::kAuto;
    prefill(0).step_seconds = decode(0).step_seconds = 5e-3;
    prefill(0).row_seconds = decode(0).row_seconds = 20e-6;
    decode(0).handoff_seconds = 5e-3;
    decode(0).sequences = 10;
    decode(0).cached_tokens = 992;
  }
};

TEST_F(AutoPlacement, AShortRemainderStaysOnTheDecodeNode) {
  EXPECT_THAT(Prefills(), Only(kLocal));
  options_.disaggregate = Disaggregate::kAlways;
  EXPECT_THAT(Prefills(), Only(1000));
}

TEST_F(AutoPlacement, ALongPromptStaysOnlyIfItStallsNoStream) {
  decode(0).cached_tokens = 0;
  prefill(0).queued_tokens = 5000;
  EXPECT_THAT(Prefills(), Only(1000));
  decode(0).sequences = 0;
  EXPECT_THAT(Prefills(), Only(kLocal));
}

TEST_F(AutoPlacement, APromptGoesToAPrefillNodeThatIsSoonerDone) {
  decode(0).step_seconds = 50e-3;
  EXPECT_THAT(Prefills(), Only(1000));
}

TEST_F(AutoPlacement, DisaggregatesUntilCostsAreMeasured) {
  decode(0).row_seconds = 0;
  EXPECT_THAT(Prefills(), Only(1000));
}

TEST_F(PlacementPolicy, AStreamThatHasBegunPrefersAPrefillNodeWithItsOwnNumerics) {
  for (NodeSnapshot* node : {&prefill(0), &decode(0), &decode(1)})
    node->allows_unlike_numerics = true;
  prefill(0).fingerprint.numerics = 7;
  EXPECT_THAT(Prefills(), ElementsAre(Key(1000), Key(1001)));
  demand_.resume_on = FingerprintDigest();
  EXPECT_THAT(Prefills(), ElementsAre(Key(1001)));
  EXPECT_FALSE(std::get<Placement>(Result()).unlike_numerics);
  cluster_.prefill.pop_back();
  EXPECT_TRUE(std::get<Placement>(Result()).unlike_numerics);
}

}  // namespace
}  // namespace baton
