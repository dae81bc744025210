// The model against float32 transformers, on both back ends.
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <string_view>
#include <tuple>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "base/testing.h"
#include "engine/model_runner.h"
#include "tests/fixtures/fixtures.h"
#include "tests/fixtures/real_model.h"
#include "tests/scoring.h"

namespace baton {
namespace {

constexpr int kChunkRows = 125;

double Perplexity(const std::vector<float>& logprobs) {
  return std::exp(-std::reduce(logprobs.begin(), logprobs.end(), 0.0) / logprobs.size());
}

// The parameters are a model and a device.
class GoldenTest : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override {
    const absl::Status device = NewBackend().status();
    if (!device.ok() && std::getenv("BATON_REQUIRE_GPU") == nullptr) GTEST_SKIP() << device;
    const absl::StatusOr<std::string> folder =
        name() == "smollm2" ? RealModelFolder() : FixturePath(name());
    if (!folder.ok()) GTEST_SKIP() << folder.status();
    folder_ = *folder;
    ASSERT_OK_AND_ASSIGN(golden_, ReadGolden(name()));
  }

  // The mean absolute error of the logprobs.
  absl::StatusOr<double> MeasureError(std::string_view label, EngineOptions options) const {
    options.max_num_batched_tokens = kChunkRows;
    options.num_kv_blocks = 128;
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open({.model = folder_}));
    ASSIGN_OR_RETURN(auto backend, NewBackend());
    ASSIGN_OR_RETURN(const auto runner,
                     ModelRunner::Load(checkpoint, options, {std::move(backend), on_gpu()}));
    const std::vector<float> logprobs = Score(*runner, golden_.tokens, {kChunkRows});
    if (logprobs.size() != golden_.logprobs.size())
      return absl::InternalError("logprobs are missing");
    const double error = MeanError(logprobs, golden_.logprobs);
    std::cout << name() << ", " << label << ": mean logprob error " << error << " over "
              << logprobs.size()
              << " positions (transformers in bfloat16: " << golden_.bf16_mean_error
              << "); perplexity " << Perplexity(logprobs)
              << " (in float32: " << Perplexity(golden_.logprobs) << ")\n";
    return error;
  }

  Golden golden_;

 private:
  static const std::string& name() { return std::get<0>(GetParam()); }
  static bool on_gpu() { return std::get<1>(GetParam()) == "cuda"; }
  static absl::StatusOr<std::unique_ptr<Backend>> NewBackend() {
    return on_gpu() ? NewCudaBackend() : NewCpuBackend(0);
  }

  std::string folder_;
};

TEST_P(GoldenTest, IsAsCloseToFloat32AsTransformersOwnBfloat16) {
  ASSERT_OK_AND_ASSIGN(const double error, MeasureError("BF16", {}));
  EXPECT_LE(error, 1.25 * golden_.bf16_mean_error);
}

// FP8 has four bits of fraction fewer than bfloat16. An error as small as Baton's own in BF16 would
// mean that an option did nothing.
TEST_P(GoldenTest, Fp8IsAtMostSixteenTimesAsFar) {
  const std::pair<const char*, EngineOptions> cases[] = {
      {"FP8 KV", {.fp8_kv_cache = true}},
      {"FP8 weights", {.fp8_weights = true}},
      {"FP8 weights and KV", {.fp8_weights = true, .fp8_kv_cache = true}}};
  for (const auto& [label, options] : cases) {
    ASSERT_OK_AND_ASSIGN(const double error, MeasureError(label, options));
    EXPECT_LE(error, 16 * golden_.bf16_mean_error) << label;
    EXPECT_GT(error, golden_.bf16_mean_error / 2) << label;
  }
}

INSTANTIATE_TEST_SUITE_P(, GoldenTest,
                         testing::Combine(testing::Values("llama", "qwen2", "qwen3", "deci",
                                                          "mistral", "yarn", "smollm2"),
                                          testing::Values("cpu", "cuda")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace baton
