// How pieces cross an IPC link, with both protocols driven event by event.
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/testing.h"
#include "kvtransfer/testing/link_sim.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;
using testing::IsEmpty;

// Transfer 1 is one block, in two pieces that are both announced.
class IpcRun : public LinkSim {
 public:
  IpcRun() {
    UseGpus("a", "a");
    Link();
    Start(1, {7});
    MarkAllReady(1);
  }
};

class IpcFlow : public testing::Test, public IpcRun {};

TEST_F(IpcFlow, NothingIsPackedOrMoved) {
  Settle();
  EXPECT_EQ(decode.results.at(1).transport, "ipc");
  EXPECT_TRUE(decode.store.Holds({{7}}, 1));
  EXPECT_THAT(prefill.Past<CopyPiece>(), IsEmpty());
  EXPECT_THAT(prefill.Past<MovePiece>(), IsEmpty());
  EXPECT_THAT(decode.Past<MovePiece>(), IsEmpty());
}

TEST_F(IpcFlow, TheSenderHoldsItsBlocksUntilTheyAreCopiedAndTheReceiverWaitsToHearSo) {
  Settle({&decode.queues[kCopies]});
  EXPECT_THAT(prefill.results, IsEmpty());
  Settle({&decode.queues[kMessages]});
  EXPECT_OK(prefill.results.at(1).status);
  EXPECT_TRUE(decode.store.Holds({{7}}, 1));
  EXPECT_THAT(decode.results, IsEmpty());
  Settle();
  EXPECT_OK(decode.results.at(1).status);
}

TEST_F(IpcFlow, ACopyOfBlocksThatTheSenderHasReusedIsNotTrusted) {
  Settle({&decode.queues[kCopies]});
  Perform(prefill, sender.Cancel(1, now));
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kCancelled, "cancelled"));
  prefill.store.Fill({{7}}, 2);
  decode.queues[kMessages].clear();  // Even without the sender's word that it has given up.
  Settle();
  EXPECT_TRUE(decode.store.Holds({{7}}, 2));
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kAborted, "gave up"));

  Start(3, {8});
  MarkAllReady(3);
  Settle();
  EXPECT_OK(decode.results.at(3).status);
}

TEST_F(IpcFlow, AReceiverThatWasFrozenPastTheDeadlineDoesNotTrustItsCopy) {
  Settle({&decode.queues[kCopies]});
  Perform(prefill, sender.Tick(now + LinkLimits().silence));
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kDeadlineExceeded, "silent"));
  prefill.store.Fill({{7}}, 2);
  Settle({&decode.queues[kMessages]});
  EXPECT_THAT(decode.results, IsEmpty());
  Settle();
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kDeadlineExceeded, "silent"));
}

TEST_F(IpcFlow, ACancelWaitsForTheCopyButNotForTheConfirmation) {
  Settle({&decode.queues[kCopies]});
  Perform(decode, receiver.Cancel(1, now));
  EXPECT_THAT(decode.results, IsEmpty());
  Settle({&prefill.queues[kMessages]});
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kCancelled, "cancelled"));
  Settle();
  EXPECT_OK(prefill.results.at(1).status);
}

TEST_F(IpcFlow, ASenderIsNotToldTwiceOfOneCopy) {
  Settle({&prefill.queues[kMessages]});
  for (int i = 0; i < 2; ++i) {
    Perform(prefill, sender.OnMessage(epoch(), decode.Past<Write>().back().message, now));
  }
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kInvalidArgument, "not waiting"));
}

TEST(IpcMessages, AFlawedOneFailsTheTransfer) {
  using Message = wire::LinkMessage;
  const std::vector<std::pair<std::string, std::function<void(Message&)>>> flaws = {
      {"number of sources", [](Message& m) { m.mutable_announcement()->clear_sources(); }},
      {"no such blocks", [](Message& m) { m.mutable_announcement()->set_sources(0, -1); }},
      {"no such blocks",
       [](Message& m) { m.mutable_announcement()->set_sources(0, TestStore::kBlocks); }},
      {"was not copied", [](Message& m) { m.mutable_confirm()->set_held(true); }},
  };
  for (const auto& [words, flaw] : flaws) {
    IpcRun run;
    run.tamper = flaw;
    run.Settle();
    EXPECT_THAT(run.decode.results.at(1).status, IsError(StatusCode::kInvalidArgument, words));
    EXPECT_EQ(run.decode.store.Copies({{7}}), 0);
  }
}

}  // namespace
}  // namespace baton::handoff
