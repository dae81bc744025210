#include "bench/workload.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "bench/mooncake.h"
#include "bench/plan.h"

namespace baton::bench {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Ge;
using testing::Lt;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

constexpr char kTrace[] =
    R"({"timestamp": 5000, "input_length": 1100, "output_length": 40, "hash_ids": [70, 71, 72]})"
    "\n"
    R"({"timestamp": 7000, "input_length": 1024, "output_length": 3, "hash_ids": [70, 9]})";

absl::StatusOr<std::unique_ptr<Workload>> Open(WorkloadOptions options,
                                               std::string_view file = "") {
  const TempFolder folder;
  options.path = folder.Write("data", file);
  return LoadWorkload(options, PromptMaker::OfIds(options.seed, 3200));
}

TokenIds Ids(const Workload& workload, int round, int index) {
  return std::get<TokenIds>(workload.Make(round, index).prompt);
}

int CommonPrefix(const TokenIds& a, const TokenIds& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

TEST(RandomPrompts, HaveExactLengthsAndBeginApart) {
  const auto workload = Open({.input_len = 20, .output_len = 7}).value();
  std::set<TokenId> firsts;
  for (int i = 0; i < 1000; ++i) firsts.insert(Ids(*workload, 1, i).front());
  EXPECT_EQ(firsts.size(), 1000);
  EXPECT_THAT(firsts, Each(AllOf(Ge(100), Lt(3200))));
  EXPECT_THAT(Ids(*workload, 1, 5), AllOf(testing::SizeIs(20), Each(AllOf(Ge(100), Lt(3200)))));
  EXPECT_EQ(workload->Make(1, 5).max_tokens, 7);
}

TEST(RandomPrompts, DependOnTheSeedAndTheRound) {
  const TokenIds ids = Ids(*Open({.seed = 3}).value(), 1, 0);
  EXPECT_EQ(Ids(*Open({.seed = 3}).value(), 1, 0), ids);
  EXPECT_LT(CommonPrefix(Ids(*Open({.seed = 4}).value(), 1, 0), ids), 4);
  EXPECT_LT(CommonPrefix(Ids(*Open({.seed = 3}).value(), 2, 0), ids), 4);
}

TEST(RandomPrompts, ShareAPrefixAndVaryInLength) {
  const auto workload =
      Open({.input_len = 10, .output_len = 4, .prefix_len = 30, .range_ratio = 0.25}).value();
  EXPECT_EQ(CommonPrefix(Ids(*workload, 1, 0), Ids(*workload, 1, 1)), 30);
  std::set<int> inputs, outputs;
  for (int i = 0; i < 200; ++i) {
    inputs.insert(Ids(*workload, 1, i).size());
    outputs.insert(workload->Make(1, i).max_tokens);
  }
  EXPECT_THAT(inputs, ElementsAre(38, 39, 40, 41, 42));
  EXPECT_THAT(outputs, ElementsAre(3, 4, 5));
}

TEST(RandomPrompts, AreWordsForChat) {
  const auto workload = LoadWorkload({.input_len = 3}, PromptMaker::OfWords(0)).value();
  EXPECT_THAT(std::get<std::string>(workload->Make(1, 0).prompt),
              testing::MatchesRegex("[a-z]+ [a-z]+ [a-z]+"));
}

TEST(TextPrompts, AreTheLinesThatAreNotBlank) {
  const auto workload =
      Open({.dataset = Dataset::kText}, "\xEF\xBB\xBFone\r\n\r\n \t\n two\rthree").value();
  std::vector<std::string> prompts(4);
  for (int i = 0; i < 4; ++i) prompts[i] = std::get<std::string>(workload->Make(1, i).prompt);
  EXPECT_THAT(prompts, ElementsAre("one", " two", "three", "one"));
  EXPECT_EQ(workload->size(), 3);
  EXPECT_EQ(std::get<std::string>(workload->Make(kWarmUpRound, 0).prompt), "Warm-up: one");
}

TEST(TextPrompts, MustBeUtf8) {
  const WorkloadOptions text = {.dataset = Dataset::kText};
  EXPECT_THAT(Open(text, "a\r\n\r\ncaf\xE9\r\n"), IsError(kInvalid, "data, line 3 is not UTF-8"));
  EXPECT_THAT(Open(text, {"h\0i\0", 4}), IsError(kInvalid, "line 1 is not UTF-8"));
  EXPECT_THAT(Open(text, "\n \n"), IsError(kInvalid, "holds no requests"));
}

TEST(Trace, SharesTheBlocksWithEqualIds) {
  const auto whole = Open({.dataset = Dataset::kMooncake}, kTrace).value();
  EXPECT_EQ(Ids(*whole, 1, 0).size(), 1100);
  EXPECT_EQ(whole->Make(1, 0).max_tokens, 40);
  EXPECT_EQ(CommonPrefix(Ids(*whole, 1, 0), Ids(*whole, 1, 1)), 512);
  EXPECT_LT(CommonPrefix(Ids(*whole, 1, 0), Ids(*whole, 2, 0)), 4);

  const auto small =
      Open({.dataset = Dataset::kMooncake, .trace_length_scale = 0.125}, kTrace).value();
  EXPECT_EQ(Ids(*small, 1, 0).size(), 138);
  EXPECT_EQ(small->Make(1, 0).max_tokens, 5);
  EXPECT_EQ(small->Make(1, 1).max_tokens, 1);
  EXPECT_EQ(CommonPrefix(Ids(*small, 1, 0), Ids(*small, 1, 1)), 64);
}

TEST(Trace, ReadsUntidyFiles) {
  const char* text =
      "\xEF\xBB\xBF"
      R"({"timestamp": 1500.0, "input_length": 600.0, "output_length": 1, "hash_ids": [-4.0]})"
      "\r\n\r\n"
      R"({"hash_ids": [-4, 18446744073709551615], "timestamp": 1000, "input_length": 600,)"
      R"( "output_length": 2, "user": "x"} )";
  EXPECT_THAT(ParseMooncake(text, "t").value(),
              ElementsAre(FieldsAre(0, 600, 2, ElementsAre(0, 2)),
                          FieldsAre(0.5, 600, 1, ElementsAre(0, 1))));
}

TEST(Trace, NamesTheBadLine) {
  const std::string start = R"({"timestamp": 0, "input_length": 600, "output_length": )";
  const std::pair<std::string, const char*> cases[] = {
      {start, " is not valid JSON"},
      {"[1]", " must hold a JSON object"},
      {R"({"timestamp": "0"})", ": timestamp"},
      {R"({"timestamp": 0, "input_length": 1.5})", ": input_length"},
      {start + "0}", ": output_length"},
      {start + "1}", ": hash_ids"},
      {start + R"(1, "hash_ids": []})", ": hash_ids"},
      {start + R"(1, "hash_ids": [1, 2, 3]})", ": hash_ids"},
      {start + R"(1, "hash_ids": [1, null]})", ": each of hash_ids"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(ParseMooncake(absl::StrCat(kTrace, "\n\n", line), "t"),
                IsError(kInvalid, absl::StrCat("t, line 4", cause)));
  }
}

TEST(Plan, SweepsOneListAndHoldsTheOthers) {
  const auto plans =
      PlanRuns({.max_concurrencies = {3}, .request_rates = {2, INFINITY}}, *Open({}).value())
          .value();
  ASSERT_EQ(plans.size(), 2);
  EXPECT_EQ(Describe(plans[0].load), "2 requests/s, concurrency 3");
  EXPECT_EQ(plans[0].arrivals.size(), 24);
  EXPECT_THAT(plans[1], FieldsAre(2, FieldsAre(3, std::nullopt, std::nullopt), 24, ElementsAre()));
}

TEST(Plan, PoissonGapsAreExponential) {
  const Options options = {.request_rates = {50}, .num_prompts = 10'001};
  const std::vector<double> times = PlanRuns(options, *Open({}).value()).value()[0].arrivals;
  EXPECT_TRUE(std::ranges::is_sorted(times));
  EXPECT_NEAR(times.back(), 200, 1e-6);
  int long_gaps = 0;
  for (int i = 1; i < times.size(); ++i) long_gaps += times[i] - times[i - 1] > 2.0 / 50;
  EXPECT_NEAR(long_gaps, 10'000 * std::exp(-2), 120);
}

TEST(Plan, ATraceKeepsItsTimesUnlessARateIsGiven) {
  const auto trace = Open({.dataset = Dataset::kMooncake}, kTrace).value();
  EXPECT_THAT(PlanRuns({}, *trace).value()[0].arrivals, ElementsAre(0, 2));
  EXPECT_THAT(PlanRuns({.trace_speeds = {4}}, *trace).value()[0].arrivals, ElementsAre(0, 0.5));
  EXPECT_THAT(PlanRuns({.request_rates = {INFINITY}}, *trace).value()[0].arrivals, ElementsAre());
  EXPECT_THAT(PlanRuns({.num_prompts = 3}, *trace), IsError(kInvalid, "the trace has 2"));
  EXPECT_THAT(PlanRuns({.trace_speeds = {1e-20}}, *trace), IsError(kInvalid, "over a year"));
}

}  // namespace
}  // namespace baton::bench
