#include <cmath>

#include "absl/strings/str_split.h"
#include "base/testing.h"
#include "cli/flags.h"

namespace baton {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

absl::StatusOr<Invocation> ParseBench(const std::string& words) {
  return ParseCommandLine(absl::StrSplit("bench " + words, ' '));
}

TEST(BenchFlags, TakeListsAndLimits) {
  const auto options = std::get<bench::Options>(
      ParseBench("--backend openai-chat --request-rate 0.5,inf --max-concurrency 010 "
                 "--goodput ttft:500 tpot:2.5 --no-ignore-eos --goodput e2el:1,e2el:9")
          .value());
  EXPECT_EQ(options.client.protocol, bench::Protocol::kChat);
  EXPECT_FALSE(options.client.ignore_eos);
  EXPECT_THAT(options.request_rates, ElementsAre(0.5, INFINITY));
  EXPECT_THAT(options.max_concurrencies, ElementsAre(10));
  EXPECT_THAT(options.limits, FieldsAre(500, 2.5, 9));
}

TEST(BenchFlags, RefuseWhatWouldMeasureSomethingElse) {
  const std::pair<const char*, const char*> cases[] = {
      {"--max-concurrency 1,,2", "--max-concurrency: expected"},
      {"--max-concurrency 1.5", "--max-concurrency: expected"},
      {"--request-rate nan", "--request-rate: expected"},
      {"--goodput ttft:5 itl:5", "not 'itl:5'"},
      {"--base-url localhost:1", "--base-url: expected"},
      {"--base-url http://me:word@localhost", "--base-url: expected"},
      {"--address localhost:1", "--address needs --backend grpc"},
      {"--dataset-path f", "--dataset-path needs --dataset-name"},
      {"--dataset-name text", "--dataset-name needs --dataset-path"},
      {"--dataset-name text --dataset-path f --random-input-len 5", "needs --dataset-name random"},
      {"--plot-filename f --max-concurrency 4", "needs a sweep"},
      {"--max-concurrency 1,2 --request-rate 1,2", "needs a single value"},
  };
  for (const auto& [words, cause] : cases) {
    EXPECT_THAT(ParseBench(words), IsError(absl::StatusCode::kInvalidArgument, cause));
  }
}

}  // namespace
}  // namespace baton
