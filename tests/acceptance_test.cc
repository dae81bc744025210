// A wrongly wired draft network changes no token and only lowers acceptance. So this compares the
// accepted counts of real nodes with those of the fixtures' own PyTorch implementation.
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "base/files/json_file.h"
#include "base/testing.h"
#include "tests/client.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

using nlohmann::json;

class AcceptanceTest : public testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(golden_, ReadJsonFile(FixturePath("acceptance.json")));
    const auto& [drafter, depth] = GetParam();
    for (const json& run : golden_["runs"]) {
      if (run["drafter"] == drafter && run["depth"] == depth) runs_.push_back(run);
    }
    ASSERT_EQ(runs_.size(), 2);  // Greedy and seeded.
    json config = {
        {"method", runs_[0]["method"]}, {"num_speculative_tokens", depth}, {"adaptive", false}};
    if (config["method"] != "mtp") config["model"] = FixturePath(drafter);
    // With room for every stream's whole draft, as PyTorch has.
    options_.node_flags = {"--speculative-config=" + config.dump(), "--max-num-batched-tokens=512"};
  }

  std::vector<v1::GenerateRequest> Requests(const json& run) const {
    std::vector<v1::GenerateRequest> requests;
    for (const json& prompt : golden_["prompts"]) {
      v1::GenerateRequest request;
      request.set_return_metrics(true);
      for (const int id : prompt) request.mutable_token_ids()->add_ids(id);
      v1::SamplingParams& sampling = *request.mutable_sampling();
      sampling.set_max_tokens(golden_["max_tokens"]);
      sampling.set_ignore_eos(true);
      sampling.set_temperature(run["temperature"]);
      sampling.set_seed(run["seed"].get<int>() + requests.size());
      requests.push_back(request);
    }
    return requests;
  }

  // How far the accepted share of the draft tokens is from PyTorch's, in points.
  static double Difference(const std::string& route, const json& run,
                           const std::vector<Answer>& answers) {
    double drafted = 0;
    double accepted = 0;
    for (const Answer& answer : answers) {
      EXPECT_OK(answer.status);
      drafted += answer.last.metrics().speculation().draft_tokens();
      accepted += answer.last.metrics().speculation().accepted_tokens();
    }
    const double ours = 100 * accepted / drafted;
    const double theirs =
        100 * run["accepted_tokens"].get<double>() / run["draft_tokens"].get<int>();
    std::cout << absl::StrFormat("%s at temperature %g: %.1f%%, PyTorch %.1f%%\n", route,
                                 run["temperature"].get<double>(), ours, theirs);
    return std::abs(ours - theirs);
  }

  json golden_;
  std::vector<json> runs_;
  ClusterOptions options_{.model = FixturePath("mimo")};
};

TEST_P(AcceptanceTest, EqualsPyTorchsThroughAHandoffAndAfterACacheHit) {
  for (const json& run : runs_) {
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
    const std::vector<Answer> cold = GenerateTogether(cluster->router(), Requests(run));
    const json& outputs = golden_["outputs"][run["temperature"] == 0 ? 0 : 1]["tokens"];
    for (size_t i = 0; i < cold.size(); ++i) {
      EXPECT_TRUE(cold[i].last.metrics().has_transfer());
      EXPECT_EQ(json(cold[i].tokens), outputs[i]);
    }
    EXPECT_LE(Difference("handoff", run, cold), 2);

    const std::vector<Answer> warm = GenerateTogether(cluster->router(), Requests(run));
    for (const Answer& answer : warm) EXPECT_GT(answer.last.metrics().decode().cached_tokens(), 0);
    EXPECT_LE(Difference("cache hit", run, warm), 2);
  }
}

TEST_P(AcceptanceTest, StaysCloseAfterPreemptions) {
  size_t longest = 0;
  for (const json& prompt : golden_["prompts"]) longest = std::max(longest, prompt.size());
  const int blocks = 3 * (longest + golden_["max_tokens"].get<int>()) / 16;
  options_.decode.flags = {absl::StrCat("--num-kv-blocks=", blocks)};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options_));
  const json& run = runs_.back();
  std::vector<v1::GenerateRequest> requests = Requests(run);
  // Each displaces those before it. A small pool alone preempts only by chance.
  for (int i = 0; i < requests.size(); ++i) requests[i].set_priority(-i);
  // A full pool also cuts drafts short. Every wiring mistake costs over 7 points.
  EXPECT_LE(Difference("preempted", run, GenerateTogether(cluster->router(), requests)), 3);
  EXPECT_GT(*cluster->decode().Metric("baton_preemptions_total"), 0);
}

INSTANTIATE_TEST_SUITE_P(, AcceptanceTest,
                         testing::Combine(testing::Values("mimo", "eagle3", "eagle3-speculators",
                                                          "draft"),
                                          testing::Values(1, 3)));

}  // namespace
}  // namespace baton
