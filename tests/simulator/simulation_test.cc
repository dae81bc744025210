#include "tests/simulator/simulation.h"

#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/testing.h"

namespace baton::sim {
namespace {

using ::testing::HasSubstr;

std::string TraceOf(uint64_t seed, Plant plant = Plant::kNone) {
  std::ostringstream trace;
  Simulate(seed, plant, &trace);
  return trace.str();
}

TEST(Simulator, AThousandSeedsPassAndReachEveryPath) {
  Outcome outcome = SimulateMany(0, 1000);
  ASSERT_EQ(outcome.failure, "") << "Replay it: ./dev bazel run //tests/simulator:simulate -- "
                                    "--seed=N --trace";
  for (const char* path : {"replies",
                           "handoffs",
                           "IPC pieces",
                           "staged pieces",
                           "fallbacks",
                           "migrations",
                           "preemptions",
                           "prefill cache hits",
                           "decode cache hits",
                           "accepted draft tokens",
                           "rejected draft tokens",
                           "passes of draft networks",
                           "steps planned ahead",
                           "pieces without their draft layers",
                           "stop strings",
                           "completed grammars",
                           "grammars rebuilt from an output",
                           "prompt logprobs",
                           "cancels",
                           "refusals by full nodes",
                           "refusals for overload",
                           "refusals for length",
                           "hand-backs by draining nodes",
                           "reports of a back-off",
                           "drained exits",
                           "kills",
                           "power cuts",
                           "freezes",
                           "isolations",
                           "partitions",
                           "broken streams",
                           "stuck steps",
                           "steps of the wall clock"}) {
    EXPECT_GE(outcome.coverage[path], 50) << path;
  }
  for (const char* rare_path : {"changes of numerics", "streams given up", "silent routers cut off",
                                "reports of a stalled engine"}) {
    EXPECT_GE(outcome.coverage[rare_path], 1) << rare_path;
  }
}

// Hash tables iterate in another order each time that they are made, so this also finds a decision
// that depends on that order.
TEST(Simulator, OneSeedGivesOneTrace) {
  std::string previous;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const std::string trace = TraceOf(seed);
    ASSERT_TRUE(trace == TraceOf(seed)) << "seed " << seed;
    ASSERT_TRUE(trace != previous) << "seed " << seed;
    previous = trace;
  }
}

TEST(Simulator, TracingDoesNotChangeARun) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::ostringstream trace;
    EXPECT_EQ(Simulate(seed).coverage, Simulate(seed, Plant::kNone, &trace).coverage) << seed;
  }
}

// The failure of the first seed that finds the bug, which that seed must give again.
std::string Catch(Plant plant) {
  std::string failure = SimulateMany(0, 1000, plant).failure;
  std::istringstream words(failure);
  std::string word;
  uint64_t seed = 0;
  if (!(words >> word >> seed)) return "not caught";
  EXPECT_EQ(absl::StrCat("seed ", seed, " ", Simulate(seed, plant).failure), failure);
  EXPECT_THAT(TraceOf(seed, plant), HasSubstr("FAILED"));
  EXPECT_EQ(Simulate(seed).failure, "");
  return failure;
}

TEST(Simulator, CatchesAnEarlyFree) {
  EXPECT_THAT(Catch(Plant::kEarlyFree), HasSubstr("before its fence"));
}

TEST(Simulator, CatchesALostWakeUp) {
  EXPECT_THAT(Catch(Plant::kLostWakeUp), HasSubstr("a wake-up was lost"));
}

TEST(Simulator, CatchesAStaleBlock) {
  EXPECT_THAT(Catch(Plant::kStaleBlock), HasSubstr("differs from REF"));
}

}  // namespace
}  // namespace baton::sim
