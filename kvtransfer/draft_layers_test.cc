// Nodes with any two drafters pair, and the draft layers travel only between equal ones.
#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "base/testing.h"
#include "kvtransfer/testing/link_sim.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;

const std::vector<BlockId> kBlocks = SomeBlocks(3, 9);
constexpr uint64_t kStale = 99;

// The drafters at prefill and at decode, and the GPU that they share, if any.
class Pairing : public testing::TestWithParam<std::tuple<std::string, std::string, std::string>> {};

const auto kDrafters = testing::Values("", "small", "twin", "large");
INSTANTIATE_TEST_SUITE_P(Drafters, Pairing,
                         testing::Combine(kDrafters, kDrafters, testing::Values("", "gpu")));

TEST_P(Pairing, CarriesTheDraftLayersOrZeroesThem) {
  const auto& [at_prefill, at_decode, gpu] = GetParam();
  LinkSim sim(at_prefill, at_decode);
  sim.UseGpus(gpu, gpu);
  sim.Link();
  const std::vector<BlockId> neighbours = {2, 12};
  sim.decode.store.Fill(kBlocks, kStale);
  sim.decode.store.Fill(neighbours, kStale);
  sim.Start(1, kBlocks);
  sim.MarkAllReady(1);
  sim.Settle();

  const bool same = at_prefill == at_decode;
  const KvShape carried = TestShape(same ? at_decode : "");
  const TransferResult& result = sim.decode.results.at(1);
  EXPECT_OK(result.status);
  EXPECT_EQ(result.bytes, kBlocks.size() * carried.BlockBytes());
  EXPECT_EQ(result.draft_kv_missing, !same && !at_decode.empty());
  EXPECT_TRUE(same ? sim.decode.store.Holds(kBlocks, 1)
                   : sim.decode.store.HoldsWithoutDraft(kBlocks, 1));
  EXPECT_EQ(sim.decode.store.Copies(kBlocks), kBlocks.size() * TestShape(at_decode).num_layers());
  EXPECT_TRUE(sim.decode.store.Holds(neighbours, kStale));
  EXPECT_OK(sim.prefill.results.at(1).status);
  EXPECT_FALSE(sim.prefill.results.at(1).draft_kv_missing);

  const size_t largest = std::max<size_t>(16 << 10, carried.LayerBytes(carried.num_layers() - 1));
  EXPECT_EQ(sim.prefill.Past<OpenWire>().at(0).piece_bytes, largest);
  EXPECT_EQ(sim.decode.Past<OpenWire>().at(0).piece_bytes, largest);
}

TEST(DraftLayers, AreAwaitedOnlyIfTheyTravel) {
  for (const std::string at_decode : {"small", "twin"}) {
    LinkSim sim("small", at_decode);
    sim.Link();
    sim.Start(1, kBlocks);
    sim.Perform(sim.prefill, sim.sender.MarkReady(1, 9, TestShape().num_layers(), sim.now));
    sim.Settle();
    EXPECT_EQ(sim.decode.results.contains(1), at_decode == "twin");
    sim.MarkAllReady(1);
    sim.Settle();
    EXPECT_OK(sim.decode.results.at(1).status);
  }
}

TEST(DraftLayers, StayUnderAnEmptyNameOrOneNameForTwoShapes) {
  for (const std::string name : {"", "same"}) {
    LinkSim sim("small", name.empty() ? "small" : "large");
    sim.prefill.terms.options.drafter = sim.decode.terms.options.drafter = name;
    sim.Link();
    sim.Start(1, kBlocks);
    sim.MarkAllReady(1);
    sim.Settle();
    EXPECT_TRUE(sim.decode.results.at(1).draft_kv_missing);
  }
}

TEST(DraftLayers, AreNotZeroedAfterTheFence) {
  LinkSim sim("", "small");
  sim.Link();
  sim.Start(1, kBlocks);
  sim.MarkAllReady(1);
  sim.Settle({&sim.decode.queues[LinkSim::kCopies]});
  sim.Perform(sim.decode, sim.receiver.Cancel(1, sim.now));
  while (sim.decode.results.empty()) ASSERT_TRUE(sim.Step(sim.decode, LinkSim::kCopies));
  EXPECT_FALSE(sim.decode.results.at(1).draft_kv_missing);
  sim.decode.store.Fill(kBlocks, 2);
  sim.Settle();
  EXPECT_TRUE(sim.decode.store.Holds(kBlocks, 2));
}

TEST(DraftLayers, ThatWereNotAgreedAreRefused) {
  LinkSim sim("small", "twin");
  sim.Link();
  sim.tamper = [](wire::LinkMessage& message) {
    message.mutable_announcement()->set_first_layer(TestShape().num_layers());
  };
  sim.Start(1, kBlocks);
  sim.MarkAllReady(1);
  sim.Settle();
  EXPECT_THAT(sim.decode.results.at(1).status, IsError(StatusCode::kInvalidArgument, "outside"));
}

}  // namespace
}  // namespace baton::handoff
