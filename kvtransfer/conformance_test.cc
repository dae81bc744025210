// What every transport must do, through KvSender and KvReceiver over loopback gRPC.
#include <cstdlib>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/testing.h"
#include "kvtransfer/testing/ipc_double.h"
#include "kvtransfer/testing/log_recorder.h"
#include "kvtransfer/testing/nccl_double.h"
#include "kvtransfer/testing/sending_peer.h"
#include "kvtransfer/testing/test_gpu.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;

const int kLayers = TestShape().num_layers();

// The parameter is a transport's name, followed by "Double" if it is to run without a GPU.
class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    transport_ = absl::AsciiStrToLower(absl::StripSuffix(GetParam(), "Double"));
    if (GetParam() == "Grpc") {
      options_ = TestOptions(TransportChoice::kGrpc);
    } else if (GetParam() == "NcclDouble") {
      options_ = TestOptions(TransportChoice::kNccl, "gpu", &nccl_);
    } else if (GetParam() == "IpcDouble") {
      options_ = TestOptions(TransportChoice::kAuto, "gpu", SystemNccl(), &ipc_);
    } else if (const absl::StatusOr<std::string> gpu = FindTestGpu(); gpu.ok()) {
      options_ =
          TestOptions(GetParam() == "Nccl" ? TransportChoice::kNccl : TransportChoice::kAuto, *gpu);
    } else {
      ASSERT_EQ(std::getenv("BATON_REQUIRE_GPU"), nullptr) << gpu.status();
      GTEST_SKIP() << "real " << transport_ << " needs a GPU: " << gpu.status().message();
    }
    prefill_ = std::make_unique<SendingPeer>(options_, 0);
    decode_ = std::make_unique<ReceivingNode>(options_);
  }

  // Transfer `id`'s blocks at the receiver. The sender's have other ids.
  static std::vector<BlockId> Blocks(TransferId id, int count) { return SomeBlocks(id, count); }

  LinkEpoch Start(TransferId id, int blocks) {
    const LinkEpoch link = decode_->ExpectLinked(id, prefill_->address(), Blocks(id, blocks));
    prefill_->Begin(id, link, id + 3, blocks);
    return link;
  }

  void ExpectWhole(TransferId id, int blocks) {
    const TransferResult result = decode_->done.Await(id);
    EXPECT_OK(result.status);
    EXPECT_EQ(result.transport, transport_);
    EXPECT_EQ(result.bytes, blocks * TestShape().BlockBytes());
    EXPECT_TRUE(decode_->store().Holds(Blocks(id, blocks), id));
    EXPECT_EQ(prefill_->AwaitDone(id), StatusCode::kOk);
  }

  LinkEpoch TransferWhole(TransferId id, int blocks) {
    const LinkEpoch link = Start(id, blocks);
    prefill_->Compute(id, blocks, kLayers);
    ExpectWhole(id, blocks);
    return link;
  }

  NcclDouble nccl_;
  IpcDouble ipc_;
  std::string transport_;
  LinkOptions options_;
  std::unique_ptr<SendingPeer> prefill_;
  std::unique_ptr<ReceivingNode> decode_;
};

INSTANTIATE_TEST_SUITE_P(Transports, Conformance,
                         testing::Values("Grpc", "NcclDouble", "Nccl", "IpcDouble", "Ipc"),
                         [](const auto& test) { return test.param; });

TEST_P(Conformance, APromptComputedInChunksArrivesByteExact) {
  Start(1, 200);
  prefill_->Compute(1, 20, kLayers);  // A cached prefix.
  for (const int blocks : {21, 190, 200}) {
    for (int layers = 1; layers <= kLayers; ++layers) prefill_->Compute(1, blocks, layers);
  }
  ExpectWhole(1, 200);
  EXPECT_EQ(decode_->store().Copies(Blocks(1, 200)), 200 * kLayers);
  EXPECT_EQ(decode_->bytes_crossed, 200 * TestShape().BlockBytes());
}

TEST_P(Conformance, ATrialReportsBandwidthBeforeTheLinkIsUsed) {
  const LogRecorder log;
  decode_->ExpectLinked(1, prefill_->address(), {0});
  EXPECT_THAT(log.text(), testing::ContainsRegex(
                              absl::StrCat("to ", prefill_->address(), " is up over ", transport_,
                                           "; a trial ran at [0-9]+\\.[0-9]+ GB/s")));
}

TEST_P(Conformance, DraftLayersTravelToTheSameDrafterAndAreZeroedAtAnother) {
  options_.drafter = "large";
  prefill_ = std::make_unique<SendingPeer>(options_, 0);
  TransferId id = 0;
  for (const std::string drafter : {"large", "small", ""}) {
    options_.drafter = drafter;
    decode_ = std::make_unique<ReceivingNode>(options_);
    const std::vector<BlockId> blocks = Blocks(++id, 200);
    decode_->store().Fill(blocks, 77);
    Start(id, 200);
    prefill_->Compute(id, 200, TestShape("large").num_layers());
    const TransferResult result = decode_->done.Await(id);
    EXPECT_OK(result.status);
    EXPECT_EQ(result.draft_kv_missing, drafter == "small");
    EXPECT_TRUE(drafter == "large" ? decode_->store().Holds(blocks, id)
                                   : decode_->store().HoldsWithoutDraft(blocks, id));
    EXPECT_EQ(prefill_->AwaitDone(id), StatusCode::kOk);
  }
}

TEST_P(Conformance, AllPairsGoOnWhileASenderJoins) {
  SendingPeer second_prefill(options_, 0);
  ReceivingNode second_decode(options_);
  std::vector<SendingPeer*> prefills = {prefill_.get(), &second_prefill};
  const std::vector<ReceivingNode*> decodes = {decode_.get(), &second_decode};
  std::vector<std::tuple<SendingPeer*, ReceivingNode*, TransferId, int>> pending;
  TransferId id = 0;
  const auto start_all = [&] {
    for (SendingPeer* prefill : prefills) {
      for (ReceivingNode* decode : decodes) {
        const int blocks = 1 + static_cast<int>(id % 19);
        prefill->Begin(id, decode->ExpectLinked(id, prefill->address(), Blocks(id, blocks)), id,
                       blocks);
        prefill->Compute(id, blocks, kLayers - 1);
        pending.emplace_back(prefill, decode, id, blocks);
        id += 24;
      }
    }
  };
  start_all();
  const int two_links = decode_->store().allocations();
  SendingPeer joiner(options_, 0);
  prefills.push_back(&joiner);
  start_all();
  for (const auto& [prefill, decode, transfer, blocks] : pending) {
    prefill->Compute(transfer, blocks, kLayers);
  }
  for (const auto& [prefill, decode, transfer, blocks] : pending) {
    EXPECT_OK(decode->done.Await(transfer).status);
    EXPECT_TRUE(decode->store().Holds(Blocks(transfer, blocks), transfer));
  }
  EXPECT_EQ(decode_->store().allocations(), two_links / 2 * 3);
}

TEST_P(Conformance, ASenderThatClosesBeforeItExitsLosesNothing) {
  Start(1, 200);
  prefill_->Compute(1, 200, kLayers);
  EXPECT_EQ(prefill_->AwaitDone(1), StatusCode::kOk);
  prefill_->Close();
  prefill_.reset();
  EXPECT_OK(decode_->done.Await(1).status);
  EXPECT_TRUE(decode_->store().Holds(Blocks(1, 200), 1));
}

TEST_P(Conformance, EarlyLayersCrossBeforeLaterOnesAreComputed) {
  decode_->store().HoldCopies(true);
  Start(1, 10);
  prefill_->Compute(1, 10, 1);
  decode_->store().AwaitHeldCopy();
  decode_->store().HoldCopies(false);
  EXPECT_FALSE(decode_->done.Has(1));
  prefill_->Compute(1, 10, kLayers);
  ExpectWhole(1, 10);
}

TEST_P(Conformance, ManyTransfersShareOneLinkAndAllocateNothing) {
  const LinkEpoch link = TransferWhole(0, 1);
  const int allocations = decode_->store().allocations();
  for (TransferId id = 10; id < 250; id += 10) EXPECT_EQ(Start(id, 1 + id % 7), link);
  for (int layers = 1; layers <= kLayers; ++layers) {
    for (TransferId id = 10; id < 250; id += 10) prefill_->Compute(id, 1 + id % 7, layers);
  }
  for (TransferId id = 10; id < 250; id += 10) ExpectWhole(id, 1 + id % 7);
  EXPECT_EQ(decode_->store().allocations(), allocations);
}

TEST_P(Conformance, ACancelOnOneSideLeavesTheNeighboursByteExact) {
  for (const bool at_sender : {false, true}) {
    const TransferId x = at_sender ? 1 : 0;
    const TransferId y = x + 100;
    const TransferId z = x + 200;
    for (const TransferId id : {x, y, z}) Start(id, 40);
    decode_->store().HoldCopies(true);
    for (const TransferId id : {x, y, z}) prefill_->Compute(id, 40, 3);
    decode_->store().AwaitHeldCopy();
    if (at_sender) {
      prefill_->Cancel(y);
    } else {
      decode_->Cancel(y);
    }
    decode_->store().HoldCopies(false);
    for (const TransferId id : {x, y, z}) prefill_->Compute(id, 40, kLayers);
    ExpectWhole(x, 40);
    ExpectWhole(z, 40);
    EXPECT_EQ(prefill_->AwaitDone(y), at_sender ? StatusCode::kCancelled : StatusCode::kOk);
    EXPECT_EQ(decode_->done.Await(y).status.code(),
              at_sender ? StatusCode::kAborted : StatusCode::kCancelled);
  }
}

TEST_P(Conformance, ACancelWaitsForTheCopyInFlightAndNoLaterPieceLands) {
  decode_->store().HoldCopies(true);
  Start(1, 200);
  prefill_->Compute(1, 200, kLayers);
  decode_->store().AwaitHeldCopy();
  decode_->Cancel(1);
  decode_->loop().RunAndWait([] {});
  EXPECT_FALSE(decode_->done.Has(1));
  decode_->store().HoldCopies(false);
  EXPECT_EQ(decode_->done.Await(1).status.code(), StatusCode::kCancelled);
  decode_->store().Fill(Blocks(1, 200), 77);
  EXPECT_EQ(prefill_->AwaitDone(1), StatusCode::kOk);
  TransferWhole(210, 1);  // Behind every piece of the first.
  EXPECT_TRUE(decode_->store().Holds(Blocks(1, 200), 77));
}

TEST_P(Conformance, AKilledSenderFailsItsTransfersAndARestartedOneServesAgain) {
  const LinkEpoch link = Start(1, 200);
  decode_->store().HoldCopies(true);
  prefill_->Compute(1, 200, kLayers);
  decode_->store().AwaitHeldCopy();
  const int port = prefill_->port();
  const std::string address = prefill_->address();
  prefill_.reset();
  decode_->store().HoldCopies(false);
  EXPECT_THAT(decode_->done.Await(1).status.message(), testing::HasSubstr(address));
  decode_->Expect(2, address, {0});
  EXPECT_THAT(decode_->done.Await(2).status, IsError(StatusCode::kUnavailable, "cannot connect"));

  prefill_ = std::make_unique<SendingPeer>(options_, port);
  EXPECT_NE(TransferWhole(3, 50), link);
}

TEST_P(Conformance, ALostReceiverFreesTheSenderAndANewOneIsServed) {
  Start(1, 200);
  prefill_->Compute(1, 200, 2);
  decode_ = std::make_unique<ReceivingNode>(options_);
  EXPECT_NE(prefill_->AwaitDone(1), StatusCode::kOk);
  TransferWhole(2, 50);
}

TEST_P(Conformance, AFrozenReceiverFreesTheSenderAndTakesNothingStaleWhenItWakes) {
  const LinkEpoch link = Start(1, 10);
  decode_->store().HoldCopies(true);
  prefill_->Compute(1, 10, 1);
  decode_->store().AwaitHeldCopy();
  absl::Notification thaw;
  decode_->loop().Post([&] { thaw.WaitForNotification(); });
  prefill_->Compute(1, 10, kLayers);
  EXPECT_EQ(prefill_->AwaitDone(1), StatusCode::kDeadlineExceeded);

  prefill_->Begin(77, link, 4, 10);  // Another prompt in the same blocks.
  prefill_->Compute(77, 10, kLayers);
  decode_->store().HoldCopies(false);
  thaw.Notify();
  EXPECT_FALSE(decode_->done.Await(1).status.ok());
  TransferWhole(2, 50);
}

TEST_P(Conformance, AFrozenSenderHoldsUpNeitherACancelNorAnotherLink) {
  Start(1, 100);
  Start(101, 10);
  decode_->store().HoldCopies(true);
  prefill_->Compute(1, 100, kLayers - 1);
  decode_->store().AwaitHeldCopy();
  const std::unique_ptr<SendingPeer> frozen = std::move(prefill_);
  frozen->Freeze();
  decode_->store().HoldCopies(false);
  decode_->Cancel(101);
  EXPECT_EQ(decode_->done.Await(101).status.code(), StatusCode::kCancelled);

  prefill_ = std::make_unique<SendingPeer>(options_, 0);
  TransferWhole(120, 50);
  EXPECT_THAT(decode_->done.Await(1).status, IsError(StatusCode::kDeadlineExceeded, "silent"));
  TransferWhole(180, 50);
}

}  // namespace
}  // namespace baton::handoff

int main(int argc, char** argv) {
  baton::handoff::ServeIfSendingPeer(argc, argv);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
