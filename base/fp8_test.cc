#include "base/fp8.h"

#include <gtest/gtest.h>

namespace baton {
namespace {

TEST(Fp8, HasTheValuesOfE4m3) {
  EXPECT_EQ(FromFp8({0x01}), 0x1p-9F);
  EXPECT_EQ(FromFp8({0x08}), 0x1p-6F);
  EXPECT_EQ(FromFp8({0x38}), 1);
  EXPECT_EQ(FromFp8({0xc3}), -2.75F);
  EXPECT_EQ(FromFp8({0x7e}), 448);
  EXPECT_TRUE(std::isnan(FromFp8({0xff})));
}

TEST(Fp8, RoundsToNearestAndTiesToEvenBetweenAllNeighbours) {
  for (int code = 0; code < 0xfe; ++code) {
    if (code == 0x7e || code == 0x7f) continue;
    const float near = FromFp8({static_cast<uint8_t>(code)});
    const float far = FromFp8({static_cast<uint8_t>(code + 1)});
    const float middle = (near + far) / 2;
    EXPECT_EQ(ToFp8(near).bits, code);
    EXPECT_EQ(ToFp8(std::nextafter(middle, near)).bits, code);
    EXPECT_EQ(ToFp8(middle).bits, code + code % 2);
    EXPECT_EQ(ToFp8(std::nextafter(middle, far)).bits, code + 1);
  }
}

TEST(Fp8, Saturates) {
  for (const float value : {448.0F, 465.0F, 1e30F, INFINITY, NAN}) {
    EXPECT_EQ(ToFp8(value).bits, 0x7e) << value;
    EXPECT_EQ(ToFp8(-value).bits, 0xfe) << value;
  }
}

}  // namespace
}  // namespace baton
