// Products with FP8 weights. The FP8 pool is in attention_test.cc.
#include "backend/suite/fp8_rig.h"

namespace baton::suite {
namespace {

TEST_P(BackendTest, Fp8ProductsMatchFloat64OnRoundedRows) {
  for (const int hidden : {32, 224, 1568}) {
    SCOPED_TRACE(hidden);
    Fp8Rig(GetParam(), hidden).ExpectFloat64Results();
  }
}

TEST_P(BackendTest, Fp8ProductsGiveTheSameBitsAtEveryRowCountPlaceAndThreadCount) {
  const Rows all = Fp8Rig(GetParam(), 800, 1).Run(0, Fp8Rig::kMaxRows);
  Fp8Rig rig(GetParam(), 800, 3);
  for (const int rows : {1, 2, 3, 5, 8, 9, 17, 33, 64, 97}) {
    const auto first = all.begin() + rows * 7 % 31;
    EXPECT_TRUE(Same(rig.Run(first - all.begin(), rows), {first, first + rows})) << rows;
  }
}

}  // namespace
}  // namespace baton::suite
