// What groups of ranks agree on, with both protocols driven event by event.
#include <utility>
#include <vector>

#include "base/testing.h"
#include "kvtransfer/testing/link_sim.h"
#include "kvtransfer/wire_join.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr auto kOverGrpc = wire::TRANSPORT_KIND_GRPC;
constexpr auto kOverNccl = wire::TRANSPORT_KIND_NCCL;

class GroupTerms : public testing::Test, public LinkSim {
 protected:
  void UseTensorRanks(int at_prefill, int at_decode) {
    prefill.terms.options.ranks.layout.tensor = at_prefill;
    decode.terms.options.ranks.layout.tensor = at_decode;
  }

  void Meet(int peer) { Perform(decode, receiver.Meet(absl::StrCat("prefill:", peer), now)); }

  std::vector<wire::TransportKind> Transports() {
    Settle();
    std::vector<wire::TransportKind> transports;
    for (const OpenWire& open : decode.Past<OpenWire>()) transports.push_back(open.transport);
    return transports;
  }

  absl::Status Refusal() {
    Perform(decode, receiver.Expect(1, kAddress, {0}, now));
    EXPECT_THAT(Transports(), IsEmpty());
    return decode.results.at(1).status;
  }
};

TEST_F(GroupTerms, AutoOnOneGpuIsGrpc) {
  UseGpus("a", "a");
  UseTensorRanks(1, 2);
  Meet(1);
  EXPECT_THAT(Transports(), ElementsAre(kOverGrpc));
}

TEST_F(GroupTerms, IpcIsRefusedByName) {
  EXPECT_THAT(CheckTransport(TransportChoice::kIpc, /*on_gpu=*/true, /*ranks=*/2),
              IsError(StatusCode::kInvalidArgument, "--kv-transport ipc needs a single rank"));
  UseGpus("a", "a");
  UseTensorRanks(2, 1);
  decode.terms.options.transport = TransportChoice::kIpc;
  EXPECT_THAT(Refusal(), IsError(StatusCode::kFailedPrecondition, "ipc needs a single rank"));
}

TEST_F(GroupTerms, AHelloWithALayoutThatCannotHoldTheBlocksIsRefused) {
  UseTensorRanks(1, 3);
  EXPECT_THAT(Refusal(), IsError(StatusCode::kInvalidArgument, "ranks of tensor 3"));
  EXPECT_THAT(prefill.Past<OpenWire>(), IsEmpty());
}

TEST_F(GroupTerms, SoIsAWelcome) {
  tamper = [](wire::LinkMessage& message) {
    if (message.has_welcome()) message.mutable_welcome()->mutable_ranks()->set_context(0);
  };
  EXPECT_THAT(Refusal(), IsError(StatusCode::kInvalidArgument, "context 0"));
}

TEST_F(GroupTerms, EachLaneOfTheBusiestRankCountsAgainstTheNcclCap) {
  UseGpus("a", "b");
  int peer = 0;
  for (const auto& [from, to] : {std::pair(1, 2), {1, 4}, {4, 4}, {1, 2}, {4, 1}, {1, 1}, {1, 1}}) {
    UseTensorRanks(from, to);
    Meet(++peer);
    Settle();
  }
  EXPECT_THAT(Transports(), ElementsAre(kOverNccl, kOverGrpc, kOverNccl, kOverGrpc, kOverGrpc,
                                        kOverNccl, kOverGrpc));
}

TEST_F(GroupTerms, LinksThatAreSetUpAtOnceCannotPassTheNcclCapTogether) {
  UseGpus("a", "b");
  UseTensorRanks(2, 1);
  decode.terms.options.transport = TransportChoice::kNccl;
  for (int peer = 1; peer <= 3; ++peer) Meet(peer);
  EXPECT_THAT(Transports(), ElementsAre(kOverNccl, kOverNccl, kOverGrpc));
  EXPECT_EQ(receiver.Links().size(), 3);
}

TEST(WireJoin, ALinksRateIsThatOfTheSlowestRankThatRanATrial) {
  WireJoin join(4);
  for (const double rate : {0, 3, 2}) EXPECT_FALSE(join.Add(WireUp{rate}));
  EXPECT_EQ(std::get<WireUp>(join.Add(WireUp{0}).value()).trial_bytes_per_second, 2);
}

}  // namespace
}  // namespace baton::handoff
