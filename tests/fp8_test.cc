// FP8 across real processes: it changes the bits, and then they equal REF on every route.
#include "base/testing.h"
#include "tests/client.h"
#include "tests/fixtures/fixtures.h"
#include "tests/fp8_checkpoint.h"

namespace baton {
namespace {

using Flags = std::vector<std::string>;

constexpr char kWeights[] = "--quantization=fp8";
constexpr char kKv[] = "--kv-cache-dtype=fp8";

bool InALayer(const std::string& name) { return name.find("layers.") != std::string::npos; }

std::string Speculate(const std::string& method, const std::string& fixture = "") {
  return absl::StrCat(R"(--speculative-config={"adaptive": false, "num_speculative_tokens": 3, )",
                      fixture.empty() ? "" : R"("model": ")" + FixturePath(fixture) + R"(", )",
                      R"("method": ")", method, R"("})");
}

class Fp8Test : public testing::Test {
 protected:
  Fp8Test() {
    // Prompts and replies end on both sides of the edges of blocks and partitions.
    for (const int length : {137, 61, 1, 15, 16, 17, 40, 64}) {
      requests_.push_back(MixedRequest(static_cast<int>(requests_.size()), length, 24));
    }
  }

  static ClusterOptions Options(const std::string& model, Flags flags) {
    flags.emplace_back("--max-partition-size=64");
    return {.model = model, .node_flags = std::move(flags)};
  }

  std::vector<Answer> Ref(const std::string& model, const Flags& flags) const {
    return Reference(Options(model, flags), requests_).value();
  }

  // In small chunks and one batch, through a handoff.
  std::vector<Answer> Disaggregated(const std::string& model, const Flags& flags) const {
    ClusterOptions options = Options(model, flags);
    options.prefill.flags = {"--max-num-batched-tokens=19"};
    const auto cluster = Cluster::Start(options).value();
    std::vector<Answer> answers = GenerateTogether(cluster->router(), requests_);
    for (const Answer& answer : answers) {
      EXPECT_EQ(answer.last.metrics().decode().fallback_reason(), "");
      EXPECT_GT(answer.last.metrics().transfer().bytes(), 0);
    }
    EXPECT_OK(cluster->WaitUntilClean());
    return answers;
  }

  // For a cluster that will never be up.
  static absl::Status Logs(const ClusterOptions& options, bool at_router, std::string_view text) {
    ASSIGN_OR_RETURN(const auto cluster, Cluster::Plan(options));
    for (TestServer* server : {&cluster->prefill(), &cluster->decode(), &cluster->router()}) {
      RETURN_IF_ERROR(server->Start());
    }
    return (at_router ? cluster->router() : cluster->decode()).process().WaitForOutput(text);
  }

  const std::string mimo_ = FixturePath("mimo");
  std::vector<v1::GenerateRequest> requests_;
  TempFolder folder_;
};

TEST_F(Fp8Test, EachOptionChangesTheBitsKeepsThePromiseAndSizesTheHandoff) {
  const std::string model = FixturePath("deci");
  const Answer plain = Disaggregated(model, {})[0];
  for (const Flags& flags : {Flags{kWeights}, Flags{kKv}, Flags{kWeights, kKv}}) {
    SCOPED_TRACE(testing::PrintToString(flags));
    const std::vector<Answer> answers = Disaggregated(model, flags);
    ExpectSameBits(answers, Ref(model, flags));
    EXPECT_NE(answers[0].logprob_bits, plain.logprob_bits);
    EXPECT_EQ(answers[0].last.metrics().transfer().bytes() * (flags.back() == kKv ? 2 : 1),
              plain.last.metrics().transfer().bytes());
  }
}

TEST_F(Fp8Test, DraftNetworksAreAcceptedAndChangeNoBit) {
  const std::vector<Answer> reference = Ref(mimo_, {kWeights, kKv});
  for (const std::string& drafter :
       {Speculate("mtp"), Speculate("eagle3", "eagle3"), Speculate("draft_model", "draft")}) {
    SCOPED_TRACE(drafter);
    const std::vector<Answer> answers = Disaggregated(mimo_, {kWeights, kKv, drafter});
    ExpectSameBits(answers, reference);
    int accepted = 0;
    for (const Answer& answer : answers)
      accepted += answer.last.metrics().speculation().accepted_tokens();
    EXPECT_GT(accepted, 0);
  }
}

TEST_F(Fp8Test, AnFp8CheckpointGivesTheBitsOfQuantizingAtLoad) {
  // It includes the MTP head. Static activation scales are not used.
  ASSERT_OK(WriteFp8Checkpoint({"mimo", InALayer, {{"model.layers.0.mlp.up_proj.input_scale", 9}}},
                               folder_));
  ExpectSameBits(Disaggregated(folder_.path(), {Speculate("mtp")}), Ref(mimo_, {kWeights}));
}

TEST_F(Fp8Test, ACheckpointMayStoreItsEmbeddingAndHeadInFp8) {
  ASSERT_OK(WriteFp8Checkpoint({"mimo", [](const std::string&) { return true; }}, folder_));
  ExpectSameBits(Disaggregated(folder_.path(), {Speculate("mtp")}), Ref(folder_.path(), {}));
}

TEST_F(Fp8Test, WhatACheckpointLeftInBf16StaysSo) {
  ASSERT_OK(WriteFp8Checkpoint({"mimo", [](const std::string&) { return false; }}, folder_));
  ExpectSameBits(Ref(folder_.path(), {kWeights}), Ref(mimo_, {}));
}

TEST_F(Fp8Test, ACheckpointsKvScalesAreUsedUnderEachOfTheirNames) {
  const auto with = [&](const std::string& key_name, const std::string& value_name) {
    const std::string layer = "model.layers.1.self_attn.";
    EXPECT_OK(WriteFp8Checkpoint(
        {"mimo", InALayer, {{layer + key_name, 0.3F}, {layer + value_name, 0.3F}}}, folder_));
    return Ref(folder_.path(), {kKv});
  };
  const std::vector<Answer> scaled = with("k_scale", "v_scale");
  ExpectSameBits(Disaggregated(folder_.path(), {kKv}), scaled);
  ExpectSameBits(with("k_proj.k_scale", "v_proj.v_scale"), scaled);
  ExpectSameBits(with("kv_scale", "unused"), scaled);
  EXPECT_NE(with("k_scale", "unused")[0].logprob_bits, scaled[0].logprob_bits);
  EXPECT_NE(with("unused", "v_scale")[0].logprob_bits, scaled[0].logprob_bits);
}

TEST_F(Fp8Test, ABadCheckpointIsRefusedByName) {
  ASSERT_OK(WriteFp8Checkpoint(
      {"mimo", [](const std::string& name) { return name.ends_with("q_proj.weight"); }}, folder_));
  EXPECT_OK(Logs(Options(folder_.path(), {}), /*at_router=*/false,
                 "k_proj.weight is FP8, but Baton multiplies them as one"));
  ASSERT_OK(
      WriteFp8Checkpoint({"mimo", InALayer, {{"model.layers.0.self_attn.v_scale", 0}}}, folder_));
  EXPECT_OK(Logs(Options(folder_.path(), {kKv}), /*at_router=*/false, "v_scale must be above 0"));
}

TEST_F(Fp8Test, NodesThatDifferInEitherOptionDoNotPair) {
  for (const auto& [flag, field] : {std::pair{kWeights, "quantization"}, {kKv, "kv_format"}}) {
    ClusterOptions options = Options(mimo_, {});
    options.decode.flags = {flag};
    EXPECT_OK(Logs(options, /*at_router=*/true, absl::StrCat("fingerprints differ in ", field)));
  }
}

}  // namespace
}  // namespace baton
