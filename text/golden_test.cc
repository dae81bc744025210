// Compares with what Hugging Face's libraries gave. testdata/generate.py makes the goldens.
#include <nlohmann/json.hpp>

#include "base/files/json_file.h"
#include "base/testing.h"
#include "tests/fixtures/real_model.h"
#include "text/detokenizer.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

using Ids = std::vector<TokenId>;
using nlohmann::json;

std::string DataPath(std::string_view name) { return absl::StrCat("text/testdata/", name); }

json ReadData(std::string_view name) { return ReadJsonFile(DataPath(name)).value(); }

void ExpectTokenizerGoldens(const std::string& folder, const std::string& name) {
  const json file = ReadData("tokenizer_goldens.json");
  const std::vector<std::string> texts = file.at("texts");
  const json& golden = file.at(name);
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(folder));
  EXPECT_EQ(tokenizer.size(), golden.at("size").get<int>());
  for (size_t i = 0; i < texts.size(); ++i) {
    EXPECT_EQ(tokenizer.Encode(texts[i], false).value(), golden.at("ids").at(i).get<Ids>())
        << texts[i];
  }
  EXPECT_EQ(tokenizer.Encode(texts[0], true).value(), golden.at("wrapped").get<Ids>());
  const TextSpan all[] = {{0, texts.back().size()}};
  EXPECT_EQ(tokenizer.Encode(texts.back(), false, all).value(), golden.at("plain").get<Ids>());
  EXPECT_EQ(
      Detokenize(tokenizer, golden.at("ids").back().get<Ids>(), /*skip_special_tokens=*/false),
      golden.at("kept").get<std::string>());
  for (const json& reply : golden.at("replies")) {
    EXPECT_EQ(Detokenize(tokenizer, reply.at("ids").get<Ids>(), /*skip_special_tokens=*/true),
              reply.at("text").get<std::string>());
  }
}

std::string ParamName(const testing::TestParamInfo<std::string>& info) { return info.param; }

using TokenizerStyleTest = testing::TestWithParam<std::string>;

TEST_P(TokenizerStyleTest, EncodesAndDecodesAsHuggingFace) {
  ExpectTokenizerGoldens(DataPath(GetParam()), GetParam());
}

INSTANTIATE_TEST_SUITE_P(, TokenizerStyleTest,
                         testing::Values("gpt2", "smollm", "llama3", "qwen", "rare", "llama2",
                                         "mistral", "metaspace"),
                         ParamName);

TEST(RealModelTest, TokenizesAsHuggingFace) {
  const absl::StatusOr<std::string> folder = RealModelFolder();
  if (!folder.ok()) GTEST_SKIP() << kRealModel << " cannot be had: " << folder.status();
  ExpectTokenizerGoldens(*folder, "real");
}

}  // namespace
}  // namespace baton
