// The promise for nodes of several ranks: within one layout, every route equals that layout's REF.
#include <csignal>
#include <map>

#include "base/testing.h"
#include "tests/fixtures/fixtures.h"
#include "tests/rank_layouts.h"
#include "tests/scenario.h"

namespace baton {
namespace {

class RankTokens : public testing::TestWithParam<RankLayout> {
 protected:
  void SetUp() override {
    options_.node_flags.emplace_back("--max-partition-size=64");
    // The shortest leave a context rank without keys, and the longest goes round them all.
    int variant = 0;
    for (const int length : {270, 1, 2, 17, 33, 120, 60, 24}) {
      requests_.push_back(MixedRequest(variant++, length, 24));
    }
    // Only rank 0 can make these two's masks.
    requests_[6].mutable_sampling()->set_ignore_eos(false);
    requests_[6].mutable_sampling()->set_min_tokens(24);
    requests_[7].mutable_sampling()->set_ignore_eos(false);
    requests_[7].mutable_structured_output()->set_regex("[a-h ]{40}[0-9]");
    static std::map<std::string, std::vector<Answer>> references;
    if (!references.contains(Name())) {
      ASSERT_OK_AND_ASSIGN(references[Name()], Reference(options_, requests_));
    }
    reference_ = references[Name()];
  }

  static std::string Name() { return LayoutName(GetParam()); }

  // Returns the answers, which a prefill node began.
  std::vector<Answer> ExpectRefTogether(Cluster& cluster) {
    std::vector<Answer> answers = GenerateTogether(cluster.router(), requests_);
    ExpectSameBits(answers, reference_);
    for (const Answer& answer : answers) {
      EXPECT_EQ(answer.last.metrics().decode().fallback_reason(), "");
      EXPECT_GT(answer.last.metrics().transfer().bytes(), 0);
      EXPECT_FALSE(answer.last.metrics().unlike_numerics());
    }
    EXPECT_OK(cluster.WaitUntilClean());
    return answers;
  }

  ClusterOptions options_{.model = FixturePath("mimo"), .node_flags = LayoutFlags(GetParam())};
  std::vector<v1::GenerateRequest> requests_;
  std::vector<Answer> reference_;
};

TEST_P(RankTokens, ThroughTheHandoffInChunksAndThenOnACacheHit) {
  EXPECT_THAT(reference_[7].text, testing::MatchesRegex("[a-h ]+[0-9]?"));
  options_.prefill.flags = {"--max-num-batched-tokens=37"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  ASSERT_THAT(RankPids(cluster->decode()), testing::SizeIs(GetParam().size()));
  EXPECT_EQ(ExpectRefTogether(*cluster)[0].last.metrics().decode().cached_tokens(), 0);
  EXPECT_EQ(ExpectRefTogether(*cluster)[0].last.metrics().decode().cached_tokens(), 256);
}

TEST_P(RankTokens, ColocatedWithEachStepQueuedBehindTheLast) {
  options_.prefill_replicas = 0;
  options_.decode.flags = {"--async-scheduling", "--max-num-batched-tokens=48"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  ExpectSameBits(GenerateTogether(cluster->router(), requests_), reference_);
  ASSERT_OK_AND_ASSIGN(const double steps, cluster->decode().Metric("baton_step_sequences_count"));
  EXPECT_GT(*cluster->decode().Metric("baton_step_sequences_sum"), steps);
  // In turn, because a request with penalties or a grammar makes every step that it is in wait.
  ExpectSameBits(GenerateInTurn(cluster->router(), requests_), reference_);
}

TEST_P(RankTokens, UnderLookupAndUnderSeveralPassesOfAHead) {
  for (const std::string method : {R"("ngram", "prompt_lookup_min": 1)", R"("mtp")"}) {
    SCOPED_TRACE(method);
    options_.prefill.flags = options_.decode.flags = {absl::StrCat(
        R"(--speculative-config={"num_speculative_tokens": 3, "adaptive": false, "method": )",
        method, "}")};
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
    ExpectRefTogether(*cluster);
    const auto series = [&](const char* name) { return *cluster->decode().Metric(name); };
    EXPECT_GT(series("baton_speculative_accepted_tokens_total"), 0);
    EXPECT_GT(series("baton_speculative_draft_tokens_total"),
              series("baton_speculative_drafts_total"));
    EXPECT_EQ(series("baton_speculative_missing_kv_total"), 0);
  }
}

TEST_P(RankTokens, AfterTheDeathOfARank) {
  options_.model = FixturePath("deci");
  const std::vector requests = {MixedRequest(0, 20, 1800), MixedRequest(1, 150, 1800)};
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(options_, requests));
  options_.router.flags = {"--failover-timeout=120"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  const pid_t victim = RankPids(cluster->decode()).back();
  OpenStreams streams(cluster->router(), requests);
  streams.WaitForTokens();
  kill(victim, SIGKILL);
  ASSERT_OK(cluster->decode().process().Wait());
  ASSERT_OK(cluster->Restart(cluster->decode()));
  const std::vector<Answer> answers = streams.Finish();
  ExpectSameBits(answers, reference);
  EXPECT_GT(Migrations(answers), 0);
  EXPECT_OK(cluster->WaitUntilClean());
}

INSTANTIATE_TEST_SUITE_P(, RankTokens,
                         testing::Values(RankLayout{2, 1, 1}, RankLayout{1, 2, 1},
                                         RankLayout{1, 2, 128}, RankLayout{2, 2, 16}),
                         [](const auto& test) { return LayoutName(test.param); });

}  // namespace
}  // namespace baton
