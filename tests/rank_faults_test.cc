// A node of several ranks lives and ends as one.
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <set>
#include <thread>

#include "absl/strings/str_split.h"
#include "base/testing.h"
#include "ranks/vigil.h"
#include "tests/rank_layouts.h"
#include "tests/scenario.h"

namespace baton {
namespace {

using testing::HasSubstr;
using testing::Not;

// Two colocated nodes of two ranks, which take requests in turn.
ClusterOptions TwoGroups() {
  return {.model = Tiny().model,
          .prefill_replicas = 0,
          .decode_replicas = 2,
          .node_flags = LayoutFlags({.tensor = 2}),
          .router = {.flags = {"--routing-policy=round-robin"}}};
}

class RankFaults : public testing::Test {
 protected:
  void Start(std::vector<std::string> flags = {}) {
    ClusterOptions options = TwoGroups();
    if (reference.empty()) {
      ASSERT_OK_AND_ASSIGN(reference, Reference(options, requests_));
    }
    options.decode.flags = std::move(flags);
    ASSERT_OK_AND_ASSIGN(cluster_, Cluster::Start(options));
    ranks_ = RankPids(cluster_->decode());
    ASSERT_EQ(ranks_.size(), 2);
  }

  void ExpectTheEnd(int status, const std::string& message) {
    Process& node = cluster_->decode().process();
    EXPECT_EQ(node.Wait().value_or(-1), status);
    EXPECT_TRUE(AllEnd(ranks_));
    EXPECT_THAT(node.Output(), HasSubstr(message));
  }

  void ExpectFailover(int rank, int signal, int status, const std::string& message) {
    ASSERT_NO_FATAL_FAILURE(Start());
    OpenStreams streams(cluster_->router(), requests_);
    streams.WaitForTokens();
    kill(ranks_[rank], signal);
    const std::vector<Answer> answers = streams.Finish();
    ExpectSameBits(answers, reference);
    EXPECT_GT(Migrations(answers), 0);
    ExpectTheEnd(status, message);
    EXPECT_OK(cluster_->WaitUntilClean());
  }

  static inline std::vector<Answer> reference;
  const std::vector<v1::GenerateRequest> requests_ = {
      MixedRequest(0, 20, 1900), MixedRequest(1, 30, 1900), MixedRequest(2, 40, 1900)};
  std::unique_ptr<Cluster> cluster_;
  std::vector<pid_t> ranks_;  // Of the first node.
};

TEST_F(RankFaults, AKilledRankEndsTheNodeAndItsStreamsGoOn) {
  ExpectFailover(1, SIGKILL, 1, "ending the node: rank 1 was killed by signal 9");
}

TEST_F(RankFaults, SoDoesAFrozenRank) {
  ExpectFailover(1, SIGSTOP, 1, "ending the node: rank 1 has shown no sign of life");
}

TEST_F(RankFaults, AKilledFirstRankLeavesNoOrphan) {
  ExpectFailover(0, SIGKILL, 128 + SIGKILL, "");
}

TEST_F(RankFaults, AFrozenFirstRankIsKilledByTheSecond) {
  ExpectFailover(0, SIGSTOP, 128 + SIGKILL, "ending the node: rank 0 has shown no sign of life");
}

TEST_F(RankFaults, ARankThatLivesAndRunsNoStepEndsTheNode) {
  ASSERT_NO_FATAL_FAILURE(Start({"--stall-timeout=5"}));
  // This holds its main thread alone, which is the one that runs steps.
  if (ptrace(PTRACE_SEIZE, ranks_[1], 0, 0) != 0) GTEST_SKIP() << "ptrace: " << strerror(errno);
  ASSERT_EQ(ptrace(PTRACE_INTERRUPT, ranks_[1], 0, 0), 0);
  ASSERT_EQ(waitpid(ranks_[1], nullptr, __WALL), ranks_[1]);
  ExpectSameBits(GenerateTogether(cluster_->router(), requests_), reference);
  ExpectTheEnd(1, "s, and waits for rank 1\n");
  waitpid(ranks_[1], nullptr, __WALL | WNOHANG);
}

TEST_F(RankFaults, AStopSignalToEveryRankIsADrain) {
  ASSERT_NO_FATAL_FAILURE(Start());
  OpenStreams streams(cluster_->router(), requests_);
  streams.WaitForTokens();
  kill(ranks_[1], SIGINT);
  for (const pid_t rank : ranks_) kill(rank, SIGTERM);
  const std::vector<Answer> answers = streams.Finish();
  ExpectSameBits(answers, reference);
  EXPECT_EQ(Migrations(answers), 0);
  ExpectTheEnd(0, "draining");
  EXPECT_THAT(cluster_->decode().process().Output(), Not(HasSubstr("error")));
}

// A rank that held a copy of a port or a connection would keep it open.
TEST_F(RankFaults, OtherRanksInheritNoneOfTheFirstsPorts) {
  ASSERT_NO_FATAL_FAILURE(Start());
  const auto sockets = [](pid_t pid) {
    std::set<std::string> found;
    std::error_code gone;
    for (const auto& entry :
         std::filesystem::directory_iterator(absl::StrCat("/proc/", pid, "/fd"))) {
      const std::string target = std::filesystem::read_symlink(entry, gone);
      if (target.starts_with("socket:")) found.insert(target);
    }
    return found;
  };
  const std::set<std::string> others = sockets(ranks_[1]);
  ASSERT_FALSE(others.empty());
  EXPECT_THAT(sockets(ranks_[0]), testing::Each(Not(testing::AnyOfArray(others))));
}

double CpuSeconds(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  EXPECT_EQ(clock_getcpuclockid(pid, &clock), 0);
  EXPECT_EQ(clock_gettime(clock, &time), 0);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

TEST_F(RankFaults, AnIdleNodeSleepsAndOneThatIsPausedAsAWholeLivesOn) {
  ASSERT_NO_FATAL_FAILURE(Start({"--stall-timeout=5"}));
  ExpectSameBits(GenerateTogether(cluster_->router(), requests_), reference);
  const std::vector<pid_t> idle = RankPids(cluster_->decode(1));
  const double before = CpuSeconds(idle[0]) + CpuSeconds(idle[1]);
  for (const pid_t rank : ranks_) kill(rank, SIGSTOP);
  std::this_thread::sleep_for(Vigil::kSilenceLimit + std::chrono::seconds(2));
  for (const pid_t rank : ranks_) kill(rank, SIGCONT);
  // A rank that spun would have had seconds. On a GPU, NCCL's own threads may.
  if (!TestsUseGpu()) {
    EXPECT_LT(CpuSeconds(idle[0]) + CpuSeconds(idle[1]) - before, 1);
  }
  ASSERT_OK(cluster_->WaitUntilUp());
  const std::vector<Answer> answers = GenerateTogether(cluster_->router(), requests_);
  ExpectSameBits(answers, reference);
  EXPECT_TRUE(cluster_->decode(0).running() && cluster_->decode(1).running());
}

// The one error in the log of a node that cannot start.
std::string StartError(const std::string& model, const RankLayout& layout) {
  const auto cluster = Cluster::Plan({.model = model, .node_flags = LayoutFlags(layout)}).value();
  TestServer& node = cluster->decode();
  EXPECT_OK(node.Start());
  EXPECT_EQ(node.process().Wait().value_or(-1), 1);
  EXPECT_TRUE(AllEnd(RankPids(node)));
  const std::vector<std::string> parts = absl::StrSplit(node.process().Output(), "error: ");
  EXPECT_EQ(parts.size(), 2);
  return parts.back();
}

TEST(RankStart, ASizeThatDoesNotDivideTheModelIsRefusedByName) {
  EXPECT_THAT(
      StartError(Tiny().model, {.tensor = 3}),
      testing::AllOf(HasSubstr("--tensor-parallel-size"), HasSubstr("num_attention_heads")));
}

TEST(RankStart, AnErrorThatEveryRankMeetsIsLoggedOnce) {
  const TempFolder folder;
  EXPECT_THAT(StartError(EditedModel(folder, "intermediate_size", 256), {2, 2, 1}),
              testing::ContainsRegex("rank [0-3]: .*mlp"));
}

TEST(RankStart, OnlyANodeCanStartARank) {
  ASSERT_OK_AND_ASSIGN(const auto rank, Process::Start({BatonProgram(), {"rank", "node", "1"}}));
  EXPECT_EQ(rank->Wait().value_or(-1), 1);
  EXPECT_THAT(rank->Output(), HasSubstr("only a node can start its ranks"));
}

}  // namespace
}  // namespace baton
