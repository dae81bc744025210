// How links are agreed, kept, lost and rebuilt, with both protocols driven event by event.
#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "base/testing.h"
#include "kvtransfer/testing/link_sim.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;
using std::chrono::seconds;
using testing::IsEmpty;
using testing::SizeIs;

constexpr auto kOverGrpc = wire::TRANSPORT_KIND_GRPC;
constexpr auto kOverIpc = wire::TRANSPORT_KIND_IPC;
constexpr auto kOverNccl = wire::TRANSPORT_KIND_NCCL;

class LinkLife : public testing::Test, public LinkSim {
 protected:
  absl::StatusOr<wire::TransportKind> Choose(TransportChoice at_prefill,
                                             TransportChoice at_decode) {
    prefill.terms.options.transport = at_prefill;
    decode.terms.options.transport = at_decode;
    return ChooseTransport(prefill.terms.Offer(0, 0), decode.terms.Offer(0, 0));
  }

  void Expect(TransferId id) { Perform(decode, receiver.Expect(id, kAddress, {0}, now)); }

  // Lets time pass second by second, while all but one queue flow.
  void Pass(Duration time, const std::deque<std::function<void()>>* held = nullptr) {
    Settle({held});
    for (const Deadline end = now + time; now < end;) {
      Advance(seconds(1));
      Settle({held});
    }
  }

  static int Warnings(const End& end) {
    return std::ranges::count(end.Past<Log>(), absl::LogSeverity::kWarning, &Log::severity);
  }
};

TEST_F(LinkLife, AutoIsIpcOnOneGpuAndNcclBetweenTwo) {
  using enum TransportChoice;
  EXPECT_EQ(*Choose(kAuto, kAuto), kOverGrpc);
  UseGpus("a", "");
  EXPECT_EQ(*Choose(kAuto, kAuto), kOverGrpc);
  UseGpus("a", "a");
  EXPECT_EQ(*Choose(kAuto, kAuto), kOverIpc);
  UseGpus("a", "b");
  EXPECT_EQ(*Choose(kAuto, kAuto), kOverNccl);
}

TEST_F(LinkLife, AnExplicitTransportAtEitherEndIsHonouredOrRefused) {
  using enum TransportChoice;
  UseGpus("a", "a");
  EXPECT_EQ(*Choose(kNccl, kAuto), kOverNccl);
  EXPECT_EQ(*Choose(kAuto, kNccl), kOverNccl);
  EXPECT_EQ(*Choose(kIpc, kAuto), kOverIpc);
  EXPECT_EQ(*Choose(kAuto, kIpc), kOverIpc);
  EXPECT_EQ(*Choose(kAuto, kGrpc), kOverGrpc);
  EXPECT_THAT(Choose(kIpc, kNccl), IsError(StatusCode::kFailedPrecondition, "ipc on the prefill"));
  UseGpus("a", "b");
  EXPECT_THAT(Choose(kAuto, kIpc), IsError(StatusCode::kFailedPrecondition, "on one GPU"));
  EXPECT_EQ(*Choose(kGrpc, kAuto), kOverGrpc);
  EXPECT_EQ(*Choose(kAuto, kGrpc), kOverGrpc);
  EXPECT_THAT(Choose(kNccl, kGrpc), IsError(StatusCode::kFailedPrecondition,
                                            "--kv-transport is nccl on the prefill node and grpc"));
  UseGpus("a", "");
  EXPECT_THAT(Choose(kNccl, kAuto), IsError(StatusCode::kFailedPrecondition, "GPU on both nodes"));
}

TEST(CheckTransport, RefusesWhatThisNodeCannotDo) {
  EXPECT_OK(CheckTransport(TransportChoice::kAuto, /*on_gpu=*/false));
  EXPECT_OK(CheckTransport(TransportChoice::kGrpc, /*on_gpu=*/true));
  EXPECT_THAT(CheckTransport(TransportChoice::kNccl, /*on_gpu=*/false),
              IsError(StatusCode::kInvalidArgument, "--kv-transport nccl needs a GPU"));
  EXPECT_THAT(CheckTransport(TransportChoice::kIpc, /*on_gpu=*/false),
              IsError(StatusCode::kInvalidArgument, "--kv-transport ipc needs a GPU"));
}

TEST_F(LinkLife, PeersPastEitherEndsNcclCapUseGrpc) {
  for (End* capped : {&prefill, &decode}) {
    UseGpus("a", "b");
    const int links = std::ranges::count(decode.Past<OpenWire>(), kOverNccl, &OpenWire::transport);
    prefill.terms.options.limits.max_nccl_links = decode.terms.options.limits.max_nccl_links = 9;
    capped->terms.options.limits.max_nccl_links = links + 1;
    for (const wire::TransportKind transport : {kOverNccl, kOverGrpc}) {
      Perform(decode, receiver.Meet(absl::StrCat("prefill:", decode.wires.size()), now));
      Settle();
      EXPECT_EQ(decode.Past<OpenWire>().back().transport, transport);
    }
  }
}

TEST(ManyLinks, AllComeUpAndThosePastEitherEndsCapHaveSmallSlots) {
  for (const auto capped : {&LinkSim::prefill, &LinkSim::decode}) {
    LinkSim sim;
    for (LinkSim::End* end : {&sim.prefill, &sim.decode}) {
      end->terms.options.limits.small_slot_bytes = 8 << 10;
      end->terms.options.limits.max_large_links = end == &(sim.*capped) ? 3 : 999;
    }
    for (int peer = 0; peer < 255; ++peer) {
      sim.Perform(sim.decode, sim.receiver.Meet(absl::StrCat("peer:", peer), sim.now));
    }
    sim.Link();
    for (const LinkSim::End* end : {&sim.prefill, &sim.decode}) {
      const std::vector<OpenWire> wires = end->Past<OpenWire>();
      EXPECT_EQ(std::ranges::count(wires, 16 << 10, &OpenWire::piece_bytes), 3);
      EXPECT_EQ(std::ranges::count(wires, 8 << 10, &OpenWire::piece_bytes), 253);
    }
    sim.Start(1, SomeBlocks(0, 5));
    sim.MarkAllReady(1);
    sim.Settle();
    EXPECT_OK(sim.decode.results.at(1).status);
    EXPECT_TRUE(sim.decode.store.Holds(SomeBlocks(0, 5), 1));
  }
}

TEST(LinkStats, CountTheTimeWithAPieceInFlightAndEndWithTheLink) {
  using std::chrono::milliseconds;
  LinkSim sim;
  EXPECT_THAT(sim.receiver.Links(), IsEmpty());
  sim.Link();
  sim.Advance(milliseconds(500));
  sim.Start(1, SomeBlocks(0, 5));
  sim.MarkAllReady(1);
  sim.Settle({&sim.decode.queues[LinkSim::kMoves]});
  sim.Advance(milliseconds(250));
  sim.Settle();
  sim.Advance(milliseconds(500));
  const LinkStats stats = sim.receiver.Links().at(0);
  EXPECT_EQ(stats.peer, LinkSim::kAddress);
  EXPECT_EQ(stats.transport, "grpc");
  EXPECT_EQ(stats.trial_bytes_per_second, 1);
  EXPECT_EQ(stats.bytes, 5 * TestShape().BlockBytes());
  EXPECT_DOUBLE_EQ(stats.busy_seconds, 0.25);
  sim.Advance(std::chrono::seconds(5));
  EXPECT_THAT(sim.receiver.Links(), IsEmpty());
}

TEST_F(LinkLife, ALinkPastTheLimitIsRefused) {
  prefill.terms.options.limits.max_links = 1;
  Perform(decode, receiver.Meet("prefill:2", now));
  Expect(1);
  Settle();
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kResourceExhausted, "has 1 links"));
  decode.terms.options.limits.max_links = 1;
  Expect(2);
  EXPECT_THAT(decode.results.at(2).status, IsError(StatusCode::kResourceExhausted, "decode node"));
}

TEST_F(LinkLife, UnlikeNodesAreRefusedByFieldAndLoggedOnce) {
  (*prefill.terms.options.fingerprint.mutable_model())["block_size"] = "16";
  (*decode.terms.options.fingerprint.mutable_model())["block_size"] = "32";
  for (TransferId id = 1; id <= 3; ++id) {
    Expect(id);
    Settle();
    EXPECT_THAT(decode.results.at(id).status,
                IsError(StatusCode::kFailedPrecondition, "block_size: 16 against 32"));
  }
  EXPECT_THAT(decode.Past<Linked>(), IsEmpty());
  EXPECT_THAT(prefill.Past<OpenWire>(), IsEmpty());
  EXPECT_EQ(Warnings(prefill), 1);
  EXPECT_EQ(Warnings(decode), 1);
}

TEST_F(LinkLife, HeartbeatsKeepAnIdleLinkAndALongPromptAlive) {
  Link();
  Start(1, {0});
  Pass(seconds(120));
  MarkAllReady(1);
  Settle();
  EXPECT_OK(decode.results.at(1).status);
  EXPECT_THAT(decode.Past<Call>(), SizeIs(1));
}

TEST_F(LinkLife, FourSecondsOfSilenceAbortEachEnd) {
  Link();
  Start(1, {0});
  Advance(std::chrono::milliseconds(3900));
  EXPECT_THAT(decode.results, IsEmpty());
  Advance(std::chrono::milliseconds(100));
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kDeadlineExceeded, "silent"));
  EXPECT_EQ(decode.results.at(1).status.message(),
            "the KV link to prefill:1 failed: the peer was silent for 4 s");
}

TEST_F(LinkLife, AStuckPieceAbortsALinkWhoseHeartbeatsGoOn) {
  Link();
  Start(1, {0});
  MarkAllReady(1);
  Pass(LinkLimits().piece, &decode.queues[kMoves]);
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kDeadlineExceeded, "stuck"));
}

TEST_F(LinkLife, AStuckSetUpFailsThoseWhoWait) {
  Expect(1);
  Pass(LinkLimits().set_up, &decode.queues[kWireLife]);
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kDeadlineExceeded, "set-up"));
}

TEST_F(LinkLife, APeerThatFreezesDuringSetUpIsNotTriedAgainOverGrpc) {
  UseGpus("a", "b");
  Expect(1);
  Settle({&decode.queues[kWireLife]});
  ASSERT_THAT(decode.Past<OpenWire>(), SizeIs(1));
  Advance(LinkLimits().silence);
  ASSERT_THAT(decode.results, SizeIs(1));
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kDeadlineExceeded, "silent"));
}

TEST_F(LinkLife, AnOverdueFenceEndsTheProcessAndFreesNothing) {
  Link();
  Start(1, {0});
  MarkAllReady(1);
  Perform(prefill, sender.Cancel(1, now));
  Pass(LinkLimits().piece + LinkLimits().close - seconds(1), &prefill.queues[kCopies]);
  EXPECT_THAT(prefill.Past<EndProcess>(), IsEmpty());
  Advance(seconds(1));
  EXPECT_THAT(prefill.Past<EndProcess>(), SizeIs(1));
  EXPECT_THAT(prefill.results, IsEmpty());
  EXPECT_THAT(decode.Past<EndProcess>(), IsEmpty());
}

TEST_F(LinkLife, MeetBacksOffAfterAFailureButExpectDoesNot) {
  const auto lose_link = [&] {
    Perform(decode, receiver.OnStreamEnd(epoch(), absl::UnavailableError("reset"), now));
    Settle();
  };
  const LinkEpoch first = Link();
  EXPECT_EQ(Link(), first);
  lose_link();
  EXPECT_EQ(Link(), first);
  Advance(LinkLimits().retry);
  const LinkEpoch second = Link();
  EXPECT_NE(second, first);
  lose_link();
  Expect(1);
  Settle();
  ASSERT_THAT(decode.Past<Linked>(), SizeIs(1));
  EXPECT_NE(decode.Past<Linked>()[0].epoch, second);
  EXPECT_THAT(prefill.wires, SizeIs(1));
  EXPECT_THAT(decode.wires, SizeIs(1));

  Perform(prefill, sender.Begin(1, second, 1, {0}, now));
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kUnavailable, "lost the KV link"));
}

TEST_F(LinkLife, ATransferCancelledWhileItWaitsIsNeverLinked) {
  Expect(1);
  Perform(decode, receiver.Cancel(1, now));
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kCancelled, "cancelled"));
  Settle();
  EXPECT_THAT(decode.Past<Linked>(), IsEmpty());
}

TEST_F(LinkLife, ATransferBegunBeforeTheSendersWireIsUpWaitsForIt) {
  Expect(1);
  Step(prefill, kMessages);
  Step(prefill, kWireLife);
  Settle({&prefill.queues[kWireLife]});
  Perform(prefill, sender.Begin(1, decode.Past<Linked>().at(0).epoch, 1, {0}, now));
  MarkAllReady(1);
  EXPECT_THAT(prefill.Past<CopyPiece>(), IsEmpty());
  Settle();
  EXPECT_OK(decode.results.at(1).status);
}

TEST(Welcomes, OneToATransportThatWasNotOfferedIsRefused) {
  for (const wire::TransportKind transport : {kOverNccl, kOverIpc}) {
    LinkSim sim;
    sim.tamper = [&](auto& message) { message.mutable_welcome()->set_transport(transport); };
    sim.Perform(sim.decode, sim.receiver.Expect(1, LinkSim::kAddress, {0}, sim.now));
    sim.Settle();
    EXPECT_THAT(sim.decode.results.at(1).status,
                IsError(StatusCode::kInvalidArgument, "not offered"));
    EXPECT_THAT(sim.decode.Past<OpenWire>(), IsEmpty());
  }
}

TEST_F(LinkLife, TheRoleHearsOfEachRiseAndEachFailure) {
  Link();
  Pass(seconds(3));
  Perform(decode, receiver.OnStreamEnd(epoch(), absl::UnavailableError("reset"), now));
  Expect(1);
  Perform(decode, receiver.OnStreamEnd(epoch(), absl::UnavailableError("refused"), now));
  Expect(2);
  Settle();
  const auto news = [](const auto& status) { return testing::FieldsAre(kAddress, status); };
  EXPECT_THAT(decode.Past<LinkChanged>(),
              testing::ElementsAre(news(absl::OkStatus()),
                                   news(IsError(StatusCode::kUnavailable, "was lost")),
                                   news(IsError(StatusCode::kUnavailable, "cannot connect")),
                                   news(absl::OkStatus())));
}

TEST_F(LinkLife, AClosingSenderWaitsUntilWhatItSentHasArrived) {
  Link();
  Start(1, {0});
  MarkAllReady(1);
  Settle({&decode.queues[kMoves]});
  EXPECT_OK(prefill.results.at(1).status);
  Perform(prefill, sender.Close(now));
  Settle({&decode.queues[kMoves]});
  EXPECT_FALSE(sender.closed());
  Settle();
  EXPECT_TRUE(sender.closed());
  EXPECT_OK(decode.results.at(1).status);
  EXPECT_EQ(Warnings(prefill), 0);

  Expect(2);
  Settle();
  EXPECT_THAT(decode.results.at(2).status, IsError(StatusCode::kUnavailable, "shutting down"));
  EXPECT_TRUE(sender.closed());
}

TEST_F(LinkLife, AClosingSenderWaitsNeitherForASetUpNorLongForASilentPeer) {
  Link();
  Perform(decode, receiver.Expect(1, "prefill:2", {0}, now));
  Step(prefill, kMessages);
  Perform(prefill, sender.Close(now));
  Settle({&prefill.queues[kMessages]});
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kUnavailable, "shutting down"));
  EXPECT_FALSE(sender.closed());
  Pass(LinkLimits().silence, &prefill.queues[kMessages]);
  EXPECT_TRUE(sender.closed());
}

}  // namespace
}  // namespace baton::handoff
