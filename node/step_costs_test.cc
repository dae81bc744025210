#include "node/step_costs.h"

#include "base/testing.h"

namespace baton {
namespace {

using testing::DoubleNear;
using testing::FieldsAre;

TEST(StepCostsTest, GivesNoSlopeUntilStepsDifferEnough) {
  StepCosts costs;
  EXPECT_THAT(costs.Fit(), FieldsAre(0, 0));
  costs.Observe(7, 1);
  costs.Observe(8, 3);
  EXPECT_THAT(costs.Fit(), FieldsAre(2, 0));
}

TEST(StepCostsTest, RemembersAPromptThroughManySmallStepsAndFollowsAChange) {
  StepCosts costs;
  costs.Observe(1000, 0.01 + 1000 * 0.002);
  for (int i = 0; i < 1000; ++i) costs.Observe(1, i < 500 ? 0.5 : 0.012);
  EXPECT_THAT(costs.Fit(), FieldsAre(DoubleNear(0.01, 1e-9), DoubleNear(0.002, 1e-9)));
}

TEST(StepCostsTest, IsNeverNegative) {
  StepCosts falling;
  falling.Observe(1, 3);
  falling.Observe(100, 1);
  EXPECT_THAT(falling.Fit(), FieldsAre(2, 0));
  StepCosts steep;
  steep.Observe(10, 1);
  steep.Observe(30, 39);
  EXPECT_THAT(steep.Fit(), FieldsAre(0, 1));
}

}  // namespace
}  // namespace baton
