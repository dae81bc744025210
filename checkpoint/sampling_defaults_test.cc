#include "checkpoint/sampling_defaults.h"

#include "base/files/temp_folder.h"
#include "base/testing.h"

namespace baton {
namespace {

using enum absl::StatusCode;

class SamplingDefaultsTest : public testing::Test {
 protected:
  absl::StatusOr<SamplingDefaults> Read(const std::string& fields,
                                        const std::string& source = "auto") {
    model_.Write("generation_config.json", "{" + fields + "}");
    return ReadSamplingDefaults(source, model_.path());
  }

  TempFolder model_;
};

TEST_F(SamplingDefaultsTest, AreThoseThatTheFileGives) {
  EXPECT_EQ(
      Read(R"("temperature": 0.6, "top_k": 20, "top_p": null, "do_sample": true)")->ToString(),
      "temperature 0.6, top_k 20");
  EXPECT_EQ(Read(R"("temperature": 0, "top_p": 1, "top_k": -1, "min_p": 0.05,
                    "repetition_penalty": 1.1, "max_new_tokens": 2048.0, "max_length": 20)")
                ->ToString(),
            "temperature 0, top_p 1, top_k 0, min_p 0.05, repetition_penalty 1.1, max_tokens 2048");
}

TEST_F(SamplingDefaultsTest, AreNoneWithoutTheFileOrWithTheFlag) {
  EXPECT_EQ(ReadSamplingDefaults("auto", model_.path())->ToString(), "");
  EXPECT_EQ(Read(R"("temperature": 0.6, "top_p": "bad")", "vllm")->ToString(), "");
}

TEST_F(SamplingDefaultsTest, MayComeFromAnotherFolder) {
  const TempFolder other;
  EXPECT_THAT(Read("", other.path()), IsError(kNotFound, "--generation-config"));
  other.Write("generation_config.json", R"({"top_p": 0.5})");
  EXPECT_EQ(Read(R"("temperature": 0.6)", other.path())->ToString(), "top_p 0.5");
}

TEST_F(SamplingDefaultsTest, ABadValueIsNamedWithAWayRoundIt) {
  const std::pair<std::string, const char*> cases[] = {{"temperature", "-1"},
                                                       {"temperature", R"("0.6")"},
                                                       {"top_p", "0"},
                                                       {"top_p", "1.5"},
                                                       {"top_k", "2.5"},
                                                       {"min_p", "2"},
                                                       {"repetition_penalty", "0"},
                                                       {"max_new_tokens", "0"}};
  for (const auto& [key, value] : cases) {
    const absl::Status status = Read(absl::StrCat("\"", key, "\": ", value)).status();
    EXPECT_THAT(status, IsError(kInvalidArgument, "generation_config.json: " + key));
    EXPECT_THAT(status, IsError(kInvalidArgument, "--generation-config vllm"));
  }
}

}  // namespace
}  // namespace baton
