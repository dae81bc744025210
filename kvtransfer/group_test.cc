// Handoff between groups of ranks, which are threads here, over loopback gRPC and the NCCL double.
#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/testing.h"
#include "kvtransfer/testing/nccl_double.h"
#include "kvtransfer/testing/test_nodes.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;

constexpr int kBlocks = 24;  // Three slots' worth.
constexpr RankLayout kSingle;
constexpr RankLayout kTensor2{.tensor = 2};
constexpr RankLayout kTensor4{.tensor = 4};
constexpr RankLayout kContext4{.context = 4};
constexpr RankLayout kMixed{.tensor = 2, .context = 2, .interleave = 16};

KvShape WholeShape(const std::string& drafter = "") {
  KvShape shape = TestShape(drafter);
  shape.block_size = 32;
  return shape;
}

// The parameter is the transport's name.
class Groups : public testing::TestWithParam<std::string> {
 protected:
  LinkOptions Options(const RankLayout& layout, const std::string& gpu,
                      const std::string& drafter = "") {
    LinkOptions options =
        TestOptions(TransportChoice::kAuto, GetParam() == "nccl" ? gpu : "", &nccl_);
    options.drafter = drafter;
    options.ranks = {layout, WholeShape(drafter)};
    options.limits.max_nccl_links = 8;
    return options;
  }

  void Pair(const RankLayout& from, const RankLayout& to) {
    prefill_ = std::make_unique<SendingNode>(Options(from, "a"));
    decode_ = std::make_unique<ReceivingNode>(Options(to, "b"));
  }

  // At the receiver. The sender's have other ids.
  static std::vector<BlockId> Blocks(TransferId id) { return SomeBlocks(kBlocks * id, kBlocks); }

  LinkEpoch Start(TransferId id) {
    const LinkEpoch link = decode_->ExpectLinked(id, prefill_->address(), Blocks(id));
    prefill_->Begin(id, link, Blocks(id + 1));
    return link;
  }

  void ComputeAll(TransferId id) {
    prefill_->Compute(id, kBlocks, prefill_->store().layout().shape().num_layers());
  }

  void ExpectWhole(TransferId id) {
    const TransferResult result = decode_->done.Await(id);
    EXPECT_OK(result.status);
    EXPECT_EQ(result.transport, GetParam());
    for (const TestStore& store : decode_->ranks().stores()) {
      EXPECT_TRUE(result.draft_kv_missing ? store.HoldsWithoutDraft(Blocks(id), id)
                                          : store.Holds(Blocks(id), id));
    }
    EXPECT_OK(prefill_->AwaitDone(id).status);
  }

  LinkEpoch TransferWhole(TransferId id) {
    const LinkEpoch link = Start(id);
    ComputeAll(id);
    ExpectWhole(id);
    return link;
  }

  // Long enough that a transfer which waited only for the quick ranks would have ended.
  static void GiveQuickRanksTime() { absl::SleepFor(absl::Milliseconds(100)); }

  NcclDouble nccl_;
  std::unique_ptr<SendingNode> prefill_;
  std::unique_ptr<ReceivingNode> decode_;
};

INSTANTIATE_TEST_SUITE_P(Transports, Groups, testing::Values("grpc", "nccl"),
                         [](const auto& test) { return test.param; });

TEST_P(Groups, EveryRankGetsItsPartOfAPromptComputedInChunks) {
  const std::pair<RankLayout, RankLayout> pairs[] = {
      {kMixed, kMixed},      {kSingle, kMixed},   {kMixed, kSingle},     {kTensor2, kTensor4},
      {kTensor4, kContext4}, {kContext4, kMixed}, {kContext4, {1, 4, 8}}};
  for (const auto& [from, to] : pairs) {
    SCOPED_TRACE(from.ToString() + " to " + to.ToString());
    Pair(from, to);
    Start(1);
    for (const int blocks : {1, kBlocks}) {
      for (const int layers : {1, 2, 3, 6}) prefill_->Compute(1, blocks, layers);
    }
    ExpectWhole(1);
    EXPECT_EQ(decode_->bytes_crossed, kBlocks * WholeShape().BlockBytes());
  }
}

TEST_P(Groups, OnlySetUpAllocates) {
  Pair(kTensor2, kContext4);
  TransferWhole(1);
  TransferWhole(2);
  for (TestRanks* ranks : {&prefill_->ranks(), &decode_->ranks()}) {
    for (const TestStore& store : ranks->stores()) {
      EXPECT_EQ(store.allocations(), ranks->options().limits.slots);
    }
  }
}

TEST_P(Groups, ARankWithNothingToSendHoldsNothingUp) {
  LinkOptions from = Options(kTensor4, "a");
  LinkOptions to = Options(kSingle, "b");
  from.ranks.whole_kv.kv_heads = to.ranks.whole_kv.kv_heads = {1, 1};
  prefill_ = std::make_unique<SendingNode>(from);
  decode_ = std::make_unique<ReceivingNode>(to);
  TransferWhole(1);
  EXPECT_EQ(prefill_->store(3).allocations(), 0);
}

TEST_P(Groups, DraftLayersTravelToTheSameDrafterAndAreZeroedOnEveryRankAtAnother) {
  prefill_ = std::make_unique<SendingNode>(Options(kTensor4, "a", "large"));
  TransferId id = 0;
  for (const std::string drafter : {"large", "small", ""}) {
    decode_ = std::make_unique<ReceivingNode>(Options(kMixed, "b", drafter));
    ++id;
    for (TestStore& store : decode_->ranks().stores()) store.Fill(Blocks(id), 77);
    TransferWhole(id);
    EXPECT_EQ(decode_->done.Await(id).draft_kv_missing, drafter == "small");
  }
}

TEST_P(Groups, ACancelAtTheReceiverWaitsForTheSlowestRanksCopy) {
  Pair(kTensor2, kMixed);
  const LinkEpoch link = Start(1);
  decode_->store(2).HoldCopies(true);
  ComputeAll(1);
  decode_->store(2).AwaitHeldCopy();
  decode_->Cancel(1);
  GiveQuickRanksTime();
  EXPECT_FALSE(decode_->done.Has(1));
  decode_->store(2).HoldCopies(false);
  EXPECT_EQ(decode_->done.Await(1).status.code(), StatusCode::kCancelled);

  for (TestStore& store : decode_->ranks().stores()) store.Fill(Blocks(1), 77);
  EXPECT_EQ(TransferWhole(2), link);
  for (const TestStore& store : decode_->ranks().stores()) EXPECT_TRUE(store.Holds(Blocks(1), 77));
}

TEST_P(Groups, ACancelAtTheSenderWaitsForTheSlowestRanksCopy) {
  Pair(kMixed, kTensor2);
  const LinkEpoch link = Start(1);
  prefill_->store(3).HoldCopies(true);
  ComputeAll(1);
  prefill_->store(3).AwaitHeldCopy();
  prefill_->Cancel(1);
  EXPECT_THAT(decode_->done.Await(1).status, IsError(StatusCode::kAborted, "gave up"));
  GiveQuickRanksTime();
  EXPECT_FALSE(prefill_->IsDone(1));
  prefill_->store(3).HoldCopies(false);
  EXPECT_EQ(prefill_->AwaitDone(1).status.code(), StatusCode::kCancelled);
  EXPECT_EQ(TransferWhole(2), link);
}

TEST_P(Groups, OneRanksFailedCopyFailsTheTransferByName) {
  Pair(kTensor2, kMixed);
  Start(1);
  decode_->store(3).FailCopies();
  ComputeAll(1);
  EXPECT_THAT(decode_->done.Await(1).status,
              IsError(StatusCode::kInternal, "rank 3: the device is lost"));
}

TEST_P(Groups, ALostPeerFailsTheTransferAndItsSuccessorIsLinked) {
  Pair(kMixed, kContext4);
  Start(1);
  prefill_->Compute(1, kBlocks, 3);
  const int port = prefill_->port();
  prefill_.reset();
  EXPECT_FALSE(decode_->done.Await(1).status.ok());
  AwaitTrue([&] { return nccl_.live_ranks() == 0; });
  prefill_ = std::make_unique<SendingNode>(Options(kTensor4, "a"), port);
  TransferWhole(2);
}

TEST_P(Groups, ALostRankAtEitherNodeEndsTheTransferAtBoth) {
  for (const bool at_sender : {true, false}) {
    Pair(kMixed, kTensor4);
    Start(1);
    prefill_->Compute(1, kBlocks, 3);
    (at_sender ? prefill_->ranks() : decode_->ranks()).Lose(2);
    EXPECT_FALSE(decode_->done.Await(1).status.ok());
    EXPECT_FALSE(prefill_->AwaitDone(1).status.ok());
    prefill_->Close();  // Returns once the link is gone at every rank that is left.
    AwaitTrue([&] { return nccl_.live_ranks() == 0; });
  }
}

TEST_P(Groups, ASenderThatClosesLeavesOnlyAfterEveryRankHasItsBytes) {
  Pair(kContext4, kTensor2);
  Start(1);
  ComputeAll(1);
  EXPECT_OK(prefill_->AwaitDone(1).status);
  prefill_->Close();
  prefill_.reset();
  EXPECT_OK(decode_->done.Await(1).status);
  for (const TestStore& store : decode_->ranks().stores()) EXPECT_TRUE(store.Holds(Blocks(1), 1));
}

class NcclGroups : public Groups {};

INSTANTIATE_TEST_SUITE_P(Transports, NcclGroups, testing::Values("nccl"),
                         [](const auto& test) { return test.param; });

TEST_P(NcclGroups, OneLaneThatCannotBeSetUpSendsTheWholeLinkOverGrpc) {
  nccl_.Inject(NcclDouble::Fault::kSetUpFails, 2);
  Pair(kTensor2, kMixed);
  Start(1);
  ComputeAll(1);
  EXPECT_OK(decode_->done.Await(1).status);
  EXPECT_EQ(decode_->done.Await(1).transport, "grpc");
  AwaitTrue([&] { return nccl_.live_ranks() == 0; });
}

TEST_P(NcclGroups, AStuckLaneHoldsUpNoOtherLink) {
  Pair(kTensor2, kTensor2);
  ReceivingNode stuck(Options(kTensor2, "c"));
  prefill_->Begin(5, stuck.ExpectLinked(5, prefill_->address(), Blocks(5)), Blocks(5));
  EXPECT_EQ(nccl_.live_ranks(), 4) << "two lanes";
  nccl_.Inject(NcclDouble::Fault::kMovesHang, 1);
  ComputeAll(5);

  TransferWhole(1);
  EXPECT_FALSE(stuck.done.Has(5));
  nccl_.Inject(NcclDouble::Fault::kNone);
  EXPECT_OK(stuck.done.Await(5).status);
}

TEST_P(NcclGroups, AStuckLaneIsAbortedAtEveryRankByThePiecesDeadline) {
  LinkOptions impatient = Options(kMixed, "b");
  impatient.limits.piece = std::chrono::seconds(1);
  prefill_ = std::make_unique<SendingNode>(Options(kTensor2, "a"));
  decode_ = std::make_unique<ReceivingNode>(impatient);
  Start(1);
  nccl_.Inject(NcclDouble::Fault::kMovesHang, 3);
  ComputeAll(1);
  EXPECT_THAT(decode_->done.Await(1).status, IsError(StatusCode::kDeadlineExceeded, "stuck"));
  AwaitTrue([&] { return nccl_.live_ranks() == 0; });
}

}  // namespace
}  // namespace baton::handoff
