// Prefill and decode nodes with different rank layouts: refused, unless both allow it.
#include <bit>

#include "base/testing.h"
#include "cli/role_ranks.h"
#include "tests/fixtures/fixtures.h"
#include "tests/rank_layouts.h"
#include "tests/scenario.h"

namespace baton {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr int kReplyTokens = 12;

// Greedy, and each with a whole block to cache.
std::vector<v1::GenerateRequest> Requests() {
  return {MixedRequest(0, 300, kReplyTokens), MixedRequest(8, 33, kReplyTokens),
          MixedRequest(16, 70, kReplyTokens), MixedRequest(24, 129, kReplyTokens)};
}

// A near tie may go the other way, and the replies have nothing in common after that.
void ExpectClose(const Answer& actual, const Answer& reference) {
  ASSERT_OK(actual.status);
  ASSERT_EQ(actual.tokens.size(), kReplyTokens);
  const size_t stride = reference.logprob_bits.size() / kReplyTokens;
  for (size_t i = 0; i < kReplyTokens; ++i) {
    EXPECT_NEAR(std::bit_cast<float>(actual.logprob_bits[i * stride]),
                std::bit_cast<float>(reference.logprob_bits[i * stride]), 0.05)
        << "token " << i;
    if (actual.tokens[i] != reference.tokens[i]) return;
  }
}

std::vector<Answer> ExpectCloseThroughTheHandoff(Cluster& cluster,
                                                 const std::vector<Answer>& reference) {
  std::vector<Answer> answers = GenerateTogether(cluster.router(), Requests());
  for (size_t i = 0; i < answers.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "request " << i);
    ExpectClose(answers[i], reference[i]);
    const v1::RequestMetrics& record = answers[i].last.metrics();
    EXPECT_TRUE(record.unlike_numerics());
    EXPECT_EQ(record.decode().fallback_reason(), "");
    EXPECT_GT(record.transfer().bytes(), 0);
  }
  EXPECT_OK(cluster.WaitUntilClean());
  return answers;
}

absl::StatusOr<std::vector<Answer>> ReferenceOf(const RankLayout& layout) {
  return Reference({.model = FixturePath("deci"), .node_flags = LayoutFlags(layout)}, Requests());
}

class UnlikeRanks : public testing::TestWithParam<RoleRanks> {};

TEST_P(UnlikeRanks, HandOverAndKeepThatKvFromRequestsWithLikeNumerics) {
  const RoleRanks& ranks = GetParam();
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, ReferenceOf(ranks.decode));
  ASSERT_OK_AND_ASSIGN(
      const auto cluster,
      Cluster::Start({.model = FixturePath("deci"),
                      .node_flags = {"--allow-unlike-numerics", "--ranks-share-gpus"},
                      .prefill = {.flags = ranks.Flags(NodeRole::kPrefill, 16)},
                      .decode = {.flags = ranks.Flags(NodeRole::kDecode, 16)}}));
  ExpectCloseThroughTheHandoff(*cluster, reference);
  const std::vector<Answer> warm = ExpectCloseThroughTheHandoff(*cluster, reference);
  EXPECT_GT(warm[0].last.metrics().decode().cached_tokens(), 0);

  cluster->prefill().Kill();
  ASSERT_OK(cluster->WaitUntilUp());
  const std::vector<Answer> alone = GenerateTogether(cluster->router(), Requests());
  ExpectSameBits(alone, reference);
  for (const Answer& answer : alone) {
    EXPECT_FALSE(answer.last.metrics().unlike_numerics());
    EXPECT_EQ(answer.last.metrics().decode().cached_tokens(), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, UnlikeRanks,
                         testing::Values(RoleRanks{{}, {2, 1, 1}}, RoleRanks{{2, 2, 16}, {}},
                                         RoleRanks{{4, 1, 1}, {1, 2, 128}},
                                         RoleRanks{{1, 2, 1}, {2, 2, 16}}),
                         [](const auto& test) {
                           return LayoutName(test.param.prefill) + "_to_" +
                                  LayoutName(test.param.decode);
                         });

TEST(UnlikeNodes, DoNotPairUnlessBothAllowItAndTheRouterSaysWhy) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, ReferenceOf({}));
  ClusterOptions options{.model = FixturePath("deci"), .prefill = {LayoutFlags({.tensor = 2})}};
  options.prefill.flags.emplace_back("--allow-unlike-numerics");
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  EXPECT_OK(cluster->router().process().WaitForOutput("--allow-unlike-numerics"));
  EXPECT_THAT(cluster->router().process().Output(),
              AllOf(HasSubstr("differ in parallelism"), HasSubstr("tensor 2, context 1")));
  const Answer answer = Generate(cluster->router(), Requests()[0]);
  ExpectSameBits(answer, reference[0]);
  EXPECT_FALSE(answer.last.metrics().has_prefill());
  EXPECT_FALSE(answer.last.metrics().unlike_numerics());
}

TEST(UnlikeNodes, ServeRefusesThemOrGivesBothTheLargerBlock) {
  ClusterOptions options{
      .model = FixturePath("deci"),
      .node_flags = {"--prefill-tensor-parallel-size=2", "--decode-context-parallel-size=2",
                     "--cp-kv-cache-interleave-size=16", "--ranks-share-gpus"},
      .through_serve = true};
  const absl::Status refusal = Cluster::Start(options).status();
  EXPECT_THAT(refusal.message(), AllOf(HasSubstr("prefill nodes (tensor 2, context 1)"),
                                       HasSubstr("(tensor 1, context 2, interleave 16)"),
                                       HasSubstr("--allow-unlike-numerics")));

  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, ReferenceOf({1, 2, 16}));
  options.node_flags.emplace_back("--allow-unlike-numerics");
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  ExpectCloseThroughTheHandoff(*cluster, reference);
}

}  // namespace
}  // namespace baton
