// The promise, across real processes: on every route, tokens and logprobs equal REF bit for bit.
#include <map>

#include "base/testing.h"
#include "tests/client.h"
#include "tests/fixtures/fixtures.h"
#include "tests/fixtures/real_model.h"

namespace baton {
namespace {

class SameTokensTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const bool real = GetParam() == "smollm2";
    const absl::StatusOr<std::string> folder = real ? RealModelFolder() : FixturePath(GetParam());
    if (!folder.ok()) GTEST_SKIP() << folder.status();
    // The longest prompt spans three partitions, and others end on either side of an edge.
    const int partition = real ? 64 : 256;
    options_ = {.model = *folder, .node_flags = {absl::StrCat("--max-partition-size=", partition)}};
    int variant = 0;
    for (const int length : {2 * partition + 9, partition - 3, 1, 2, 15, 16, 17, 31, 33, 20, 21, 22,
                             23, 24, partition, 40}) {
      requests_.push_back(MixedRequest(variant++, length, real ? 12 : 40));
    }
    static std::map<std::string, std::vector<Answer>> references;
    if (!references.contains(GetParam())) {
      ASSERT_OK_AND_ASSIGN(references[GetParam()], Reference(options_, requests_));
    }
    reference_ = references[GetParam()];
  }

  static void ExpectHandedOver(const std::vector<Answer>& answers) {
    for (const Answer& answer : answers) {
      EXPECT_EQ(answer.last.metrics().decode().fallback_reason(), "");
      EXPECT_EQ(answer.last.metrics().transfer().transport(), ExpectedTransport());
    }
  }

  ClusterOptions options_;
  std::vector<v1::GenerateRequest> requests_;
  std::vector<Answer> reference_;
};

TEST_P(SameTokensTest, DisaggregatedAndThenOnACacheHit) {
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  const std::vector<Answer> cold = GenerateInTurn(cluster->router(), requests_);
  ExpectSameBits(cold, reference_);
  ExpectHandedOver(cold);

  const std::vector<Answer> warm = GenerateTogether(cluster->router(), requests_);
  ExpectSameBits(warm, reference_);
  ExpectHandedOver(warm);
  const v1::RequestMetrics& first = cold[0].last.metrics();
  const v1::RequestMetrics& second = warm[0].last.metrics();
  const int whole_blocks = requests_[0].token_ids().ids_size() / 16;
  EXPECT_EQ(first.prefill().cached_tokens(), 0);
  EXPECT_EQ(second.prefill().cached_tokens(), whole_blocks * 16);
  // Only the last block travels again.
  EXPECT_EQ(second.transfer().bytes() * (whole_blocks + 1), first.transfer().bytes());
  EXPECT_OK(cluster->WaitUntilClean());
}

TEST_P(SameTokensTest, InABatchOfSixteenAtThreeChunkSizes) {
  for (const int chunk : {19, 64, 1024}) {
    SCOPED_TRACE(testing::Message() << "chunks of " << chunk);
    ClusterOptions options = options_;
    options.node_flags.push_back(absl::StrCat("--max-num-batched-tokens=", chunk));
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
    const std::vector<Answer> answers = GenerateTogether(cluster->router(), requests_);
    ExpectSameBits(answers, reference_);
    ExpectHandedOver(answers);
    EXPECT_OK(cluster->WaitUntilClean());
  }
}

TEST_P(SameTokensTest, ColocatedWithPromptsAndStreamsInOneBatch) {
  options_.prefill_replicas = 0;
  options_.decode.flags = {"--max-num-batched-tokens=48", "--threads=3", "--block-size=32"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  ExpectSameBits(GenerateTogether(cluster->router(), requests_), reference_);
  ASSERT_OK_AND_ASSIGN(const double steps, cluster->decode().Metric("baton_step_sequences_count"));
  EXPECT_GT(*cluster->decode().Metric("baton_step_sequences_sum"), steps);
}

TEST_P(SameTokensTest, WithEachStepPlannedWhileTheOneBeforeItRuns) {
  options_.node_flags.emplace_back("--async-scheduling");
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  // In turn, because a request with penalties makes every step that it is in wait.
  ExpectSameBits(GenerateInTurn(cluster->router(), requests_), reference_);
  ExpectSameBits(GenerateTogether(cluster->router(), requests_), reference_);
  EXPECT_OK(cluster->WaitUntilClean());
}

TEST_P(SameTokensTest, AfterPreemption) {
  // Any two of these fit when they start, and no two when they end.
  std::vector<v1::GenerateRequest> requests;
  requests.reserve(6);
  const int max_tokens = GetParam() == "smollm2" ? 40 : 60;
  for (int variant = 0; variant < 6; ++variant) {
    requests.push_back(MixedRequest(variant, 40, max_tokens));
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(options_, requests));
  options_.decode.flags = {"--num-kv-blocks=8"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  int preemptions = 0;
  // Whether requests overlap depends on when they arrive.
  for (int round = 0; round < 20 && preemptions == 0; ++round) {
    const std::vector<Answer> answers = GenerateTogether(cluster->router(), requests);
    ExpectSameBits(answers, reference);
    for (const Answer& answer : answers)
      preemptions += answer.last.metrics().decode().preemptions();
  }
  EXPECT_GT(preemptions, 0);
  EXPECT_THAT(Generate(cluster->router(), MixedRequest(0, 100, 29)).status,
              IsError(absl::StatusCode::kInvalidArgument, "max_tokens"));
  EXPECT_OK(cluster->WaitUntilClean());
}

INSTANTIATE_TEST_SUITE_P(, SameTokensTest,
                         testing::Values("llama", "qwen2", "qwen3", "deci", "smollm2"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace baton
