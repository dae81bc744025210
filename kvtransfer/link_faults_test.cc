// Faults that only the doubles of NCCL and IPC can cause on demand, and the drivers' own promises.
#include <chrono>

#include "base/testing.h"
#include "kvtransfer/testing/ipc_double.h"
#include "kvtransfer/testing/log_recorder.h"
#include "kvtransfer/testing/nccl_double.h"
#include "kvtransfer/testing/sending_peer.h"
#include "kvtransfer/testing/test_nodes.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;
using Fault = NcclDouble::Fault;

// For the one deadline that a test means to run out.
constexpr Duration kShortDeadline = std::chrono::seconds(2);

class LinkFaults : public testing::Test {
 protected:
  LinkOptions OnGpu(const std::string& uuid, TransportChoice transport = TransportChoice::kAuto) {
    return TestOptions(transport, uuid, &nccl_, &ipc_);
  }

  static void Send(SendingNode& prefill, ReceivingNode& decode, TransferId id) {
    const std::vector<BlockId> blocks = SomeBlocks(20 * id, 20);
    prefill.Begin(id, decode.ExpectLinked(id, prefill.address(), blocks), blocks);
    prefill.Compute(id, 20, TestShape().num_layers());
  }

  // Returns the transport that carried it.
  static std::string SendWhole(SendingNode& prefill, ReceivingNode& decode, TransferId id) {
    Send(prefill, decode, id);
    EXPECT_OK(decode.done.Await(id).status);
    EXPECT_TRUE(decode.store().Holds(SomeBlocks(20 * id, 20), id));
    return decode.done.Await(id).transport;
  }

  void AwaitLiveRanks(int ranks) {
    AwaitTrue([&] { return nccl_.live_ranks() == ranks; });
  }

  NcclDouble nccl_;
  IpcDouble ipc_;
};

TEST_F(LinkFaults, AutoFallsBackToGrpcWhenNcclCannotBeSetUp) {
  for (const Fault fault :
       {Fault::kNoUniqueId, Fault::kSetUpFails, Fault::kMovesFail, Fault::kSetUpHangs}) {
    nccl_.Inject(fault);
    LinkOptions options = OnGpu("b");
    if (fault == Fault::kSetUpHangs) options.limits.set_up = kShortDeadline;
    SendingNode prefill(OnGpu("a"));
    ReceivingNode decode(options);
    EXPECT_EQ(SendWhole(prefill, decode, 1), "grpc");
    AwaitLiveRanks(0);
  }
}

TEST_F(LinkFaults, AnExplicitNcclFailsWithItsReason) {
  nccl_.Inject(Fault::kSetUpFails);
  SendingNode prefill(OnGpu("a", TransportChoice::kNccl));
  ReceivingNode decode(OnGpu("b", TransportChoice::kNccl));
  decode.Expect(1, prefill.address(), {0});
  EXPECT_THAT(decode.done.Await(1).status,
              IsError(StatusCode::kAborted, "the nccl transport failed: unhandled system error"));
  EXPECT_FALSE(decode.linked.Has(1));
}

TEST_F(LinkFaults, ATinySharedMemoryIsNamedWithItsFix) {
  const LogRecorder log;
  nccl_.free_shared_memory = 64 << 20;
  SendingNode prefill(OnGpu("a", TransportChoice::kNccl));
  {
    ReceivingNode decode(OnGpu("b"));
    EXPECT_EQ(SendWhole(prefill, decode, 1), "nccl") << "between two hosts it does no harm";
  }
  EXPECT_THAT(log.text(), testing::HasSubstr("/dev/shm has only 64.0 MiB free"));
  nccl_.Inject(Fault::kSetUpFails);
  ReceivingNode decode(OnGpu("b", TransportChoice::kNccl));
  decode.Expect(2, prefill.address(), {0});
  EXPECT_THAT(decode.done.Await(2).status, IsError(StatusCode::kAborted, "--shm-size=1g"));
}

TEST_F(LinkFaults, IpcFallsBackToGrpcAndTheLogSaysWhy) {
  using enum IpcDouble::Fault;
  for (const TransportChoice choice : {TransportChoice::kAuto, TransportChoice::kIpc}) {
    for (const auto& [fault, words] : {std::pair{kExportFails, "cannot share the KV pool"},
                                       std::pair{kMapFails, "cannot map the KV pool"},
                                       std::pair{kReadFails, "invalid argument"}}) {
      const LogRecorder log;
      ipc_.Inject(fault);
      SendingNode prefill(OnGpu("a", choice));
      ReceivingNode decode(OnGpu("a", choice));
      EXPECT_EQ(SendWhole(prefill, decode, 1), "grpc");
      EXPECT_THAT(log.text(),
                  testing::ContainsRegex(absl::StrCat("the ipc transport failed: ", words,
                                                      "[^\n]*; trying grpc instead")));
      AwaitTrue([&] { return ipc_.live_mappings() == 0; });
    }
  }
}

TEST_F(LinkFaults, AKilledSendersPoolIsUnmappedButNotUnderACopy) {
  const LinkOptions options = TestOptions(TransportChoice::kIpc, "a", SystemNccl(), &ipc_);
  ReceivingNode decode(options);
  decode.store().HoldCopies(true);
  {
    SendingPeer prefill(options, 0);
    prefill.Begin(1, decode.ExpectLinked(1, prefill.address(), {0}), 0, 1);
    decode.ExpectLinked(2, prefill.address(), {1});
    prefill.Compute(1, 1, TestShape().num_layers());
    decode.store().AwaitHeldCopy();
  }
  EXPECT_THAT(decode.done.Await(2).status, IsError(StatusCode::kUnavailable, "was lost"));
  EXPECT_FALSE(decode.done.Has(1));
  EXPECT_EQ(ipc_.live_mappings(), 1);
  decode.store().HoldCopies(false);
  EXPECT_THAT(decode.done.Await(1).status, IsError(StatusCode::kUnavailable, "was lost"));
  EXPECT_TRUE(decode.store().Holds({{0}}, 1)) << "whole, but never confirmed";
  AwaitTrue([&] { return ipc_.live_mappings() == 0; });
}

TEST_F(LinkFaults, AnNcclErrorAbortsBothRanksAndTheNextTransferHasANewLink) {
  SendingNode prefill(OnGpu("a"));
  ReceivingNode decode(OnGpu("b"));
  EXPECT_EQ(SendWhole(prefill, decode, 1), "nccl");
  nccl_.Inject(Fault::kMovesFail, /*only=*/0);
  Send(prefill, decode, 2);
  EXPECT_THAT(decode.done.Await(2).status, IsError(StatusCode::kAborted, "unhandled system error"));
  EXPECT_FALSE(prefill.AwaitDone(2).status.ok());
  AwaitLiveRanks(0);
  EXPECT_EQ(SendWhole(prefill, decode, 3), "nccl");
}

TEST_F(LinkFaults, ASilentlyHungLinkDiesByItsDeadlineWhileAnotherGoesOn) {
  LinkOptions impatient = OnGpu("a");
  impatient.limits.piece = kShortDeadline;
  SendingNode hung(impatient);
  SendingNode healthy(OnGpu("b"));
  ReceivingNode decode(OnGpu("c"));
  SendWhole(hung, decode, 1);
  nccl_.Inject(Fault::kMovesHang, /*only=*/0);
  Send(hung, decode, 2);
  EXPECT_EQ(SendWhole(healthy, decode, 3), "nccl");
  EXPECT_THAT(decode.done.Await(2).status, IsError(StatusCode::kDeadlineExceeded, "stuck for 2 s"));
  AwaitLiveRanks(2);
}

TEST_F(LinkFaults, ASlowAbortHoldsUpNeitherTheFenceNorTheNextLink) {
  ReceivingNode decode(OnGpu("b"));
  SendingNode prefill(OnGpu("a"));
  const LinkEpoch link = decode.ExpectLinked(1, prefill.address(), {0});
  nccl_.Inject(Fault::kAbortHangs);
  prefill.store().FailCopies();
  prefill.Begin(1, link, {0});
  prefill.Compute(1, 1, TestShape().num_layers());
  EXPECT_THAT(decode.done.Await(1).status, IsError(StatusCode::kInternal, "the device is lost"));
  EXPECT_NE(decode.ExpectLinked(2, prefill.address(), {0}), link);
  EXPECT_EQ(nccl_.live_ranks(), 4);
  nccl_.Inject(Fault::kNone);
}

TEST_F(LinkFaults, AnAbortThatSticksEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    LinkOptions options = OnGpu("b");
    options.limits.close = std::chrono::milliseconds(200);
    SendingNode prefill(OnGpu("a"));
    ReceivingNode decode(options);
    nccl_.Inject(Fault::kAbortHangs);
    decode.store().FailCopies();
    Send(prefill, decode, 1);
    AwaitLiveRanks(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(1), "the transport is stuck");
}

TEST_F(LinkFaults, ARefusalReachesTheReceiverWithItsField) {
  LinkOptions other = TestOptions(TransportChoice::kAuto);
  (*other.fingerprint.mutable_model())["weights"] = "theirs";
  SendingNode prefill(other);
  ReceivingNode decode(TestOptions(TransportChoice::kAuto));
  decode.Expect(1, prefill.address(), {0});
  EXPECT_THAT(decode.done.Await(1).status,
              IsError(StatusCode::kFailedPrecondition, "fingerprints differ in weights"));
}

TEST_F(LinkFaults, HandlersNeverRunInsideAMethodAndACancelTakesBackOnLinked) {
  SendingNode prefill(TestOptions(TransportChoice::kAuto));
  ReceivingNode decode(TestOptions(TransportChoice::kAuto));
  EXPECT_EQ(SendWhole(prefill, decode, 1), "grpc");
  decode.loop().RunAndWait([&] {
    decode.receiver().Expect(2, prefill.address(), {0});
    decode.receiver().Cancel(2);
    EXPECT_FALSE(decode.done.Has(2));
  });
  EXPECT_EQ(decode.done.Await(2).status.code(), StatusCode::kCancelled);
  EXPECT_FALSE(decode.linked.Has(2));
}

}  // namespace
}  // namespace baton::handoff
