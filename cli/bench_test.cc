// `baton bench` as its user runs it, against a real cluster.
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "base/files/json_file.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "tests/fixtures/fixtures.h"
#include "tests/harness/cluster.h"

namespace baton {
namespace {

using Json = nlohmann::json;

// Everything that a run writes, which must end with `status`.
std::string Bench(const std::string& words, int status) {
  const std::vector<std::string> arguments = absl::StrSplit("bench " + words, ' ');
  const auto process = Process::Start({BatonProgram(), arguments}).value();
  EXPECT_EQ(process->Wait().value_or(-1), status) << words;
  return process->Output();
}

TEST(Bench, MeasuresAClusterThroughEachApi) {
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start({.model = FixturePath("llama")}));
  const std::string http = "--vocab-size 499 --base-url " + cluster->router().url();
  const std::string grpc = "--backend grpc --address " + cluster->router().grpc_address();
  const TempFolder folder;
  const auto runs = [&](const std::string& words) {
    Bench(absl::StrCat(words, " --result-filename ", folder / "result.json"), 0);
    return ReadJsonFile(folder / "result.json").value()["runs"];
  };

  for (const std::string& server : {http, grpc + " --seed 1"}) {
    Json sweep = runs(server +
                      " --random-input-len 40 --random-output-len 6 "
                      "--goodput ttft:1e6 tpot:1e6 --max-concurrency 1,3");
    EXPECT_EQ(sweep[0]["completed"], 8);
    EXPECT_EQ(sweep[1]["good_requests"], 24);
    EXPECT_EQ(sweep[1]["total_input_tokens"], 24 * 40);
    EXPECT_EQ(sweep[1]["total_output_tokens"], 24 * 6);
    EXPECT_EQ(sweep[1]["cached_tokens"], 0);
    EXPECT_GT(sweep[1]["p99_itl_ms"], 0);
    EXPECT_THAT(Bench(server + " --input-len 5000 --num-warmups 0 --num-prompts 3", 1),
                testing::ContainsRegex("3 failed: (HTTP 400|INVALID_ARGUMENT): "));
  }

  const std::string text =
      " --output-len 4 --request-rate 100 --dataset-name text --dataset-path " +
      folder.Write("prompts.txt", "One\nTwo\n");
  EXPECT_EQ(runs(http + " --backend openai-chat" + text)[0]["total_output_tokens"], 8);
  EXPECT_EQ(runs(grpc + text)[0]["total_output_tokens"], 8);

  const std::string trace = folder.Write("trace.jsonl", R"(
      {"timestamp": 0, "input_length": 600, "output_length": 16, "hash_ids": [1, 2]}
      {"timestamp": 9, "input_length": 640, "output_length": 16, "hash_ids": [1, 3]})");
  Json replay = runs(http + " --seed 2 --max-concurrency 1 --trace-length-scale 0.125 " +
                     "--dataset-name mooncake --dataset-path " + trace)[0];
  EXPECT_EQ(replay["total_input_tokens"], 75 + 80);
  EXPECT_EQ(replay["cached_tokens"], 64);
  EXPECT_OK(cluster->WaitUntilClean());
}

}  // namespace
}  // namespace baton
