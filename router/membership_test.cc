#include <algorithm>
#include <array>

#include "router/core_testing.h"
#include "router/resolver.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::SizeIs;
using MembershipTest = CoreTest;

TEST_F(MembershipTest, NodesStartAndRestartInAnyOrder) {
  Start();
  std::array<std::string, 3> order = {"d1", "d2", "p1"};
  do {
    for (const std::string& node : order) {
      Add(node);
      Pass(Discovery::kLookupPeriod);
      ASSERT_EQ(Info(node).state(), v1::NODE_STATE_UP);
    }
    const RequestId id = Begin();
    ASSERT_EQ(Latest(id).start.prefill_address(), "p1");
    Hear(id, 0, "$", stop_);
    ASSERT_EQ(metrics_.decode_nodes_up.Value(), 2);
    for (const std::string& node : order) Kill(node);
    ASSERT_FALSE(core_->ready());
    ASSERT_EQ(metrics_.decode_nodes_up.Value(), 0);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(MembershipTest, NodeIsForgottenOnlyWhenBothUnlistedAndDisconnected) {
  Add("d1");
  Add("d2");
  Start();
  dns_["d"] = {"d2"};
  Kill("d2");
  Pass(10s);
  EXPECT_EQ(Info("d1").state(), v1::NODE_STATE_UP);
  EXPECT_EQ(Info("d2").state(), v1::NODE_STATE_DOWN);

  Kill("d1");
  EXPECT_THAT(Info("d1"), IsProto(""));
  dns_["d"].clear();
  Pass(Discovery::kLookupPeriod);
  EXPECT_THAT(Info("d2"), IsProto(""));
  log_.clear();
  Pass(10s);
  EXPECT_THAT(Only<act::OpenWatch>(log_), IsEmpty());
}

TEST_F(MembershipTest, UnlistedAddressThatNeverAnsweredHasItsStreamCancelled) {
  dns_["d"] = {"d1"};
  frozen_ = {"d1"};
  Start();
  dns_["d"].clear();
  Pass(Discovery::kLookupPeriod);
  EXPECT_THAT(Only<act::CancelWatch>(log_),
              ElementsAre(Field(&act::CancelWatch::watch, watches_["d1"])));
}

TEST_F(MembershipTest, FailingNameServerKeepsTheAddressesAndGetsOneNotice) {
  Add("d1");
  Start();
  dns_status_ = absl::UnavailableError("no answer");
  Kill("d1");
  Pass(10s);
  EXPECT_EQ(CountNotices("Cannot resolve d: no answer"), 1);
  Add("d1");
  Pass(Membership::kReopenDelay);
  EXPECT_TRUE(core_->ready());
}

TEST_F(MembershipTest, NameIsNotAskedForAgainUntilItsAnswerHasCome) {
  Start();
  now_.steady += Discovery::kLookupPeriod;
  EXPECT_THAT(Only<act::Resolve>(core_->OnTick(now_)), SizeIs(2));
  now_.steady += 1min;
  EXPECT_THAT(Only<act::Resolve>(core_->OnTick(now_)), IsEmpty());
}

TEST_F(MembershipTest, AddressUnderTwoNamesIsOneNode) {
  options_.decode = {"d", "alias"};
  Add("d1");
  dns_["alias"] = {"d1", "d1"};
  Start();
  EXPECT_THAT(Only<act::OpenWatch>(log_), SizeIs(1));
}

TEST_F(MembershipTest, DecodeNodeHearsAtOnceWhichPrefillNodesItMayUse) {
  Add("d1");
  Add("p1");
  Add("p2");
  Add("p3");
  Start();
  EXPECT_THAT(heard_["d1"].prefill_addresses(), ElementsAre("p1", "p2", "p3"));
  Kill("p1");
  EXPECT_THAT(heard_["d1"].prefill_addresses(), ElementsAre("p2", "p3"));
  Report("p2", "draining: true");
  Report("p3", "stalled: true");
  EXPECT_THAT(heard_["d1"].prefill_addresses(), ElementsAre("p2"));
  EXPECT_EQ(Latest(Begin()).start.prefill_address(), "");
}

TEST_F(MembershipTest, LateEventsOfAnEndedStreamDoNothing) {
  Add("d1");
  Start();
  const StreamId old = watches_["d1"];
  Run(core_->OnWatchEnd(old, absl::OkStatus(), now_));
  EXPECT_THAT(core_->OnStatus(old, nodes_["d1"], now_), IsEmpty());
  EXPECT_FALSE(core_->ready());
  Pass(Membership::kReopenDelay);
  EXPECT_THAT(core_->OnWatchEnd(old, absl::OkStatus(), now_), IsEmpty());
  EXPECT_TRUE(core_->ready());
}

TEST_F(MembershipTest, WrongAddressGetsOneNoticeAndANodeYetToStartNone) {
  dns_["d"] = {"d1"};
  Start();
  Pass(1s);
  EXPECT_EQ(CountNotices("Cannot reach"), 0);
  frozen_ = {"d1"};
  for (int i = 0; i < 2; ++i) {
    Pass(Membership::kReopenDelay);
    Run(core_->OnWatchEnd(watches_["d1"], absl::UnavailableError("an http1.x server\xFF"), now_));
  }
  EXPECT_EQ(CountNotices("an http1.x server"), 1);
  EXPECT_EQ(Info("d1").reason(), "an http1.x server\\xff");
}

TEST_F(MembershipTest, SilentNodeIsDownWithinFiveSecondsAndAnIdleOneNever) {
  Add("d1");
  Add("d2");
  Start();
  frozen_ = {"d1"};
  Pass(3s);
  EXPECT_EQ(Info("d1").state(), v1::NODE_STATE_UP);
  Pass(1900ms);
  EXPECT_THAT(Info("d1"), IsProto(R"(address: 'd1' role: NODE_ROLE_DECODE state: NODE_STATE_DOWN
                                     reason: 'it is silent')"));
  Pass(1min);
  EXPECT_EQ(CountNotices("Lost"), 1);
}

TEST_F(MembershipTest, RouterThatWasHeldUpBlamesNoNode) {
  Add("d1");
  Start();
  now_.steady += 1min;
  Pass(10s);
  EXPECT_EQ(CountNotices("Lost"), 0);
}

TEST_F(MembershipTest, UnusableNodeIsRefusedWithOneNotice) {
  Add("d1", "role: ROLE_PREFILL");
  Add("d2", "fingerprint { model { key: 'config' value: 'x' } }");
  Start();
  Run(core_->OnWatchEnd(watches_["d2"], absl::OkStatus(), now_));
  Pass(10s);
  EXPECT_EQ(CountNotices("d1: it has another role"), 1);
  EXPECT_EQ(CountNotices("d2: fingerprints differ in config"), 1);
  EXPECT_EQ(Info("d2").state(), v1::NODE_STATE_REFUSED);
  EXPECT_FALSE(core_->ready());
}

TEST_F(MembershipTest, HeartbeatsTellANodeWhetherItIsAccepted) {
  Add("d1");
  Add("d2", "fingerprint { model { key: 'config' value: 'x' } }");
  Add("p1", kOtherWeights);
  Start();
  Pass(2s);
  EXPECT_TRUE(heard_.at("d1").accepted());
  EXPECT_FALSE(heard_.at("d2").accepted());
  EXPECT_TRUE(heard_.at("p1").accepted());
}

TEST_F(MembershipTest, UnlikeNodesAreNotPairedAndTheNoticeNamesTheField) {
  Add("d1");
  Add("p1", kOtherWeights);
  Add("p2", "fingerprint { numerics { key: 'kernels' value: '2' } }");
  Start();
  Pass(10s);
  EXPECT_EQ(CountNotices("differ in weights"), 1);
  EXPECT_EQ(CountNotices("differ in kernels"), 1);
  EXPECT_THAT(heard_["d1"].prefill_addresses(), IsEmpty());
  EXPECT_EQ(Latest(Begin()).start.prefill_address(), "");
}

TEST_F(MembershipTest, NodesThatBothAllowItPairAcrossNumericsButNotAcrossModels) {
  const std::string allows = "fingerprint { allows_unlike_numerics: true ";
  const std::string other_kernels = "numerics { key: 'kernels' value: '2' } }";
  Add("d1", allows + "}");
  Add("p1", allows + "model { key: 'weights' value: 'x' } }");
  Add("p2", "fingerprint { " + other_kernels);
  Add("p3", allows + other_kernels);
  Start();
  EXPECT_EQ(CountNotices("Not pairing"), 2);
  EXPECT_THAT(heard_["d1"].prefill_addresses(), ElementsAre("p3"));
  const RequestId unlike = Begin();
  EXPECT_EQ(Latest(unlike).start.prefill_address(), "p3");
  EXPECT_TRUE(Latest(unlike).start.job().unlike_numerics());
  Hear(unlike, 0, "$", stop_);
  EXPECT_TRUE(Last(unlike).metrics().unlike_numerics());

  Kill("p3");
  const RequestId alone = Begin();
  EXPECT_FALSE(Latest(alone).start.job().unlike_numerics());
  Hear(alone, 0, "$", stop_);
  EXPECT_FALSE(Last(alone).metrics().unlike_numerics());
}

TEST_F(MembershipTest, RollingUpdateUnderLoadMixesNoPairAndFailsNoRequest) {
  for (const char* node : {"p-old1", "p-old2", "d-old1", "d-old2"}) Add(node);
  Start();
  std::vector<RequestId> open;
  // Each request gets a token, and ends two rounds later.
  const auto round = [&] {
    for (int i = 0; i < 8; ++i) Hear(open.emplace_back(Begin()), 0, "a");
    for (; open.size() > 16; open.erase(open.begin())) {
      Hear(open.front(), 1, "$", stop_);
      EXPECT_THAT(Texts(open.front()), ElementsAre("a", ""));
      EXPECT_EQ(Last(open.front()).system_fingerprint(),
                Info(Latest(open.front()).node).system_fingerprint());
    }
    Pass(Discovery::kLookupPeriod);
  };
  for (const auto& [old, fresh] : {std::pair("d-old1", "d-new1"), std::pair("p-old1", "p-new1"),
                                   std::pair("p-old2", "p-new2"), std::pair("d-old2", "d-new2")}) {
    Add(fresh, kOtherWeights);
    round();
    Report(old, "draining: true");
    for (int i = 0; i < 2; ++i) round();
    Kill(old);
  }
  std::set<std::string> pairs;
  for (const Attempt& attempt : attempts_) {
    const std::string& prefill = attempt.start.prefill_address();
    if (!prefill.empty()) pairs.insert(prefill.substr(2, 3) + attempt.node.substr(2, 3));
  }
  EXPECT_THAT(pairs, ElementsAre("newnew", "oldold"));
  EXPECT_EQ(metrics_.failed.Value() + metrics_.overloaded.Value(), 0);
}

TEST_F(MembershipTest, StatusHasEachNodesReportAndTheNamesWithoutAnAddress) {
  Add("d1", R"(name: 'first' unreachable_prefill: 'p9'
               load { running: 1 waiting: 2 queued_tokens: 3 available_blocks: 4 })");
  Start();
  Begin();
  v1::GetStatusResponse status = core_->Status();
  EXPECT_THAT(status.nodes(1).system_fingerprint(), MatchesRegex("fp_[0-9a-f]{16}"));
  status.mutable_nodes(1)->clear_system_fingerprint();
  EXPECT_THAT(status, IsProto(R"(ready: true requests: 1
      nodes { address: 'p' role: NODE_ROLE_PREFILL state: NODE_STATE_DOWN
              reason: 'it has no address' }
      nodes { address: 'd1' role: NODE_ROLE_DECODE state: NODE_STATE_UP name: 'first'
              max_model_len: 10 running: 1 waiting: 2 queued_tokens: 3 total_blocks: 100
              available_blocks: 4 unreachable_prefill: 'p9' })"));
}

TEST(SystemFingerprintTest, DependsOnEveryFieldAndOnNoOrder) {
  const auto name = [](const std::string& text) {
    return SystemFingerprint(Proto<wire::Fingerprint>(text));
  };
  const std::string a = " { key: 'a' value: '1' } ";
  const std::string b = " { key: 'b' value: '1' } ";
  EXPECT_EQ(name("model" + a + "model" + b), name("model" + b + "model" + a));
  EXPECT_NE(name("model" + a), name("model" + b));
  EXPECT_NE(name("model" + a), name("numerics" + a));
  EXPECT_NE(name("numerics" + a), name("numerics { key: 'a' value: '2' }"));
}

TEST(ResolverTest, TakesLiteralAddressesAndLocalNames) {
  EXPECT_THAT(ResolveWithSystem("127.0.0.1:9").value(), ElementsAre("127.0.0.1:9"));
  EXPECT_THAT(ResolveWithSystem("[::1]:9").value(), ElementsAre("[::1]:9"));
  EXPECT_THAT(ResolveWithSystem("localhost:9").value(), testing::Contains("127.0.0.1:9"));
  EXPECT_THAT(ResolveWithSystem("localhost"), IsError(absl::StatusCode::kInvalidArgument, "PORT"));
}

}  // namespace
}  // namespace baton
