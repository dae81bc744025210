#include "cli/restart_policy.h"

#include <vector>

#include "base/testing.h"

namespace baton {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;

constexpr bool kCrash = true;
constexpr bool kCannotStart = false;

TEST(RestartPolicy, ACrashLoopSlowsDownAndNeverEnds) {
  RestartPolicy policy;
  std::vector<double> delays(9);
  for (double& delay : delays) {
    delay = ToSeconds(policy.OnExit(kCrash, seconds(1)).value_or(Duration()));
  }
  EXPECT_THAT(delays, testing::ElementsAre(0.25, 0.5, 1, 2, 4, 8, 16, 16, 16));
  EXPECT_EQ(policy.OnExit(kCrash, minutes(1)), RestartPolicy::kFirstDelay);
}

TEST(RestartPolicy, GivesUpOnlyAfterFailedStartsInARowHoweverSlow) {
  RestartPolicy policy;
  for (int i = 0; i < 3; ++i) EXPECT_NE(policy.OnExit(kCannotStart, seconds(1)), std::nullopt);
  EXPECT_NE(policy.OnExit(kCrash, seconds(1)), std::nullopt);
  for (int i = 0; i < 3; ++i) EXPECT_NE(policy.OnExit(kCannotStart, minutes(5)), std::nullopt);
  EXPECT_EQ(policy.OnExit(kCannotStart, minutes(5)), std::nullopt);
}

}  // namespace
}  // namespace baton
