// Speculation across real processes: it changes the number of steps, and no bit of a reply.
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "tests/client.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

using nlohmann::json;

constexpr char kMissingKv[] = "baton_speculative_missing_kv_total";

// For the `mimo` fixture. `drafter` is "none", a method without a model, or a fixture.
std::string Config(const std::string& drafter, int depth, bool adaptive = false) {
  if (drafter == "none") return "{}";
  json config = {{"method", drafter}, {"num_speculative_tokens", depth}, {"adaptive", adaptive}};
  if (drafter == "ngram") {
    config["prompt_lookup_min"] = 1;
  } else if (drafter == "with_ngram") {
    config.update({{"method", "mtp"}, {"mtp_strategy", drafter}, {"num_model_steps", 1}});
  } else if (drafter != "mtp") {
    config["method"] = drafter == "draft" ? "draft_model" : "eagle3";
    config["model"] = FixturePath(drafter);
  }
  return config.dump();
}

std::string Flag(const std::string& config) { return "--speculative-config=" + config; }

class SpeculationTest : public testing::TestWithParam<std::string> {
 protected:
  static void SetUpTestSuite() {
    if (!requests.empty()) return;
    // Replies cross the edge of a partition, so some drafts straddle it.
    for (int variant = 0; variant < 16; ++variant) {
      requests.push_back(MixedRequest(variant, 30 + 6 * variant, 70));
    }
    ASSERT_OK_AND_ASSIGN(reference, Reference(Options(), requests));
  }

  static ClusterOptions Options() {
    return {.model = FixturePath("mimo"), .node_flags = {"--max-partition-size=64"}};
  }

  static inline std::vector<v1::GenerateRequest> requests;
  static inline std::vector<Answer> reference;
  ClusterOptions options_ = Options();
};

TEST_P(SpeculationTest, EqualsRefAtEveryDepthBatchAndRoute) {
  for (const int depth : {1, 3, 8}) {
    for (const int prefill_replicas : {0, 1}) {
      SCOPED_TRACE(testing::Message() << "depth " << depth << ", prefill " << prefill_replicas);
      options_.prefill_replicas = prefill_replicas;
      options_.prefill.flags = options_.decode.flags = {Flag(Config(GetParam(), depth))};
      ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
      ExpectSameBits(GenerateTogether(cluster->router(), requests), reference);
      ASSERT_OK(cluster->WaitUntilClean());
      const auto series = [&](const char* name) { return *cluster->decode().Metric(name); };
      const double accepted_before = series("baton_speculative_accepted_tokens_total");

      const std::vector<Answer> answers = GenerateInTurn(cluster->router(), requests);
      ExpectSameBits(answers, reference);
      int drafts = 0;
      int drafted = 0;
      int accepted = 0;
      for (const Answer& answer : answers) {
        drafts += answer.last.metrics().speculation().drafts();
        drafted += answer.last.metrics().speculation().draft_tokens();
        accepted += answer.last.metrics().speculation().accepted_tokens();
      }
      EXPECT_GT(accepted, 0);
      EXPECT_GT(drafted, accepted);
      EXPECT_EQ(drafted > drafts, depth > 1);
      EXPECT_EQ(series("baton_speculative_accepted_tokens_total"), accepted_before + accepted);
      EXPECT_EQ(series("baton_speculative_accepted_tokens_by_position_total"),
                accepted_before + accepted);
      EXPECT_EQ(series(kMissingKv), 0);
    }
  }
}

TEST_P(SpeculationTest, EqualsRefAfterAnyPrefillConfigEvenInATinyPool) {
  const std::string own = GetParam() == "with_ngram" ? "mtp" : GetParam();
  bool adaptive = false;
  for (const std::string prefill : {"none", "ngram", "mtp", "eagle3", "draft"}) {
    SCOPED_TRACE("after " + prefill);
    adaptive = !adaptive;
    options_.prefill.flags = {Flag(Config(prefill, 2))};
    options_.decode.flags = {Flag(Config(GetParam(), 8, adaptive)), "--num-kv-blocks=40"};
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
    ExpectSameBits(GenerateTogether(cluster->router(), requests), reference);
    EXPECT_OK(cluster->WaitUntilClean());
    EXPECT_EQ(*cluster->decode().Metric(kMissingKv) > 0, own != "ngram" && own != prefill);
  }
}

TEST_P(SpeculationTest, ABiasHoldsAgainstEveryDraft) {
  std::vector<v1::GenerateRequest> biased = {requests[0], requests[5]};
  const std::vector<int> banned = {reference[0].tokens[9], reference[5].tokens[9]};
  for (const int i : {0, 1}) {
    (*biased[i].mutable_sampling()->mutable_logit_bias())[banned[i]] = -100;
    // So that lookup has the token to propose.
    for (const int token : reference[5 * i].tokens) biased[i].mutable_token_ids()->add_ids(token);
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> expected, Reference(options_, biased));
  options_.node_flags.push_back(Flag(Config(GetParam(), 3)));
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  const std::vector<Answer> answers = GenerateTogether(cluster->router(), biased);
  ExpectSameBits(answers, expected);
  for (const int i : {0, 1}) EXPECT_EQ(std::ranges::count(answers[i].tokens, banned[i]), 0);

  (*biased[0].mutable_sampling()->mutable_logit_bias())[banned[0]] = 100;
  EXPECT_THAT(Generate(cluster->router(), biased[0]).tokens, testing::Each(banned[0]));
}

INSTANTIATE_TEST_SUITE_P(, SpeculationTest,
                         testing::Values("ngram", "mtp", "with_ngram", "eagle3", "draft"),
                         [](const auto& test) { return test.param; });

using RoleConfigTest = SpeculationTest;

TEST_F(RoleConfigTest, APlainDecodeNodeEqualsRefAfterAnyPrefillConfig) {
  for (const std::string prefill : {"ngram", "mtp", "eagle3", "draft"}) {
    SCOPED_TRACE("after " + prefill);
    options_.prefill.flags = {Flag(Config(prefill, 2))};
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
    const std::vector<Answer> answers = GenerateTogether(cluster->router(), requests);
    ExpectSameBits(answers, reference);
    for (const Answer& answer : answers) EXPECT_TRUE(answer.last.metrics().has_transfer());
  }
}

TEST_F(RoleConfigTest, ServeGivesEachRoleItsConfigAndEachExportsWhatItResolved) {
  options_.through_serve = true;
  options_.router.flags = {"--decode-speculative-config=" + Config("with_ngram", 5),
                           Flag(Config("mtp", 3))};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  constexpr char kInfo[] =
      R"(baton_speculative_config_info{method="mtp",num_model_steps="1",num_speculative_tokens="%d"})";
  EXPECT_OK(cluster->prefill().Metric(absl::StrFormat(kInfo, 1)));
  EXPECT_OK(cluster->decode().Metric(absl::StrFormat(kInfo, 5)));
  ExpectSameBits(Generate(cluster->router(), requests[0]), reference[0]);
}

// Some buffers grow with a layer's KV heads and others with its group size. For sanitizers.
TEST(WideSpeculationTest, EqualsRefWith64HeadsAndOtherKvHeadsInEachLayer) {
  const auto write = [](const TempFolder& folder, const std::vector<int>& kv_heads) {
    const json config = {{"model_type", "mimo"},
                         {"vocab_size", 256},
                         {"hidden_size", 32},
                         {"intermediate_size", 32},
                         {"num_attention_heads", 64},
                         {"head_dim", 64},
                         {"max_position_embeddings", 256},
                         {"num_nextn_predict_layers", 1},
                         {"num_hidden_layers", kv_heads.size()},
                         {"num_key_value_heads_per_layer", kv_heads}};
    folder.Write("config.json", config.dump());
  };
  const std::vector requests = {MixedRequest(0, 61, 12), MixedRequest(1, 120, 12),
                                MixedRequest(2, 16, 12)};
  for (const std::vector<int>& kv_heads : {std::vector{8, 1}, {1, 8}}) {
    const TempFolder model;
    const TempFolder draft;
    const TempFolder head;
    write(model, kv_heads);
    write(draft, {kv_heads[1], kv_heads[0]});
    write(head, {kv_heads[0]});
    ClusterOptions options{.model = model.path(),
                           .model_flags = {"--load-format=dummy"},
                           .node_flags = {"--max-partition-size=64", "--threads=2"}};
    ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(options, requests));
    for (json config : {json{{"method", "mtp"}}, json{{"method", "eagle3"}, {"model", head.path()}},
                        json{{"method", "draft_model"}, {"model", draft.path()}}}) {
      config.update({{"num_speculative_tokens", 8}, {"adaptive", false}});
      SCOPED_TRACE(testing::Message() << config << " on " << kv_heads[0] << ", " << kv_heads[1]);
      options.prefill.flags = options.decode.flags = {Flag(config.dump())};
      ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
      const std::vector<Answer> answers = GenerateTogether(cluster->router(), requests);
      ExpectSameBits(answers, reference);
      for (const Answer& answer : answers) {
        EXPECT_TRUE(answer.last.metrics().has_transfer());
        EXPECT_GT(answer.last.metrics().speculation().draft_tokens(), 8);
      }
      EXPECT_OK(cluster->WaitUntilClean());
    }
  }
}

}  // namespace
}  // namespace baton
