#include "router/call_ids.h"

#include <gtest/gtest.h>

#include <string>

namespace baton {
namespace {

TEST(CallIds, ARequestIdIsShortAndVisible) {
  EXPECT_TRUE(IsRequestId(R"(a-1/"\~)"));
  EXPECT_TRUE(IsRequestId(std::string(128, 'a')));
  EXPECT_FALSE(IsRequestId(std::string(129, 'a')));
  for (const char* id : {"", "a b", "a\r\nSet-Cookie:b", "\x1b[2J", "\x7f", "é"}) {
    EXPECT_FALSE(IsRequestId(id)) << id;
  }
}

TEST(CallIds, OnlyAValidTraceparentGivesATraceId) {
  const std::string trace = "0123456789abcdef0123456789abcdef";
  const std::string parent = "-00000000000000a1";
  EXPECT_EQ(TraceIdOf("00-" + trace + parent + "-01"), trace);
  EXPECT_EQ(TraceIdOf("01-" + trace + parent + "-00-more-fields"), trace);
  const std::string invalid[] = {std::string(),
                                 trace,
                                 "00-" + trace + parent,
                                 "ff-" + trace + parent + "-01",
                                 "00-" + trace + parent + "-01-more",
                                 "00-" + trace + parent + "-1",
                                 "00-" + trace + "0" + parent + "-01",
                                 "00-A" + trace.substr(1) + parent + "-01",
                                 "00-" + std::string(32, '0') + parent + "-01",
                                 "00-" + trace + "-0000000000000000-01"};
  for (const std::string& header : invalid) {
    EXPECT_EQ(TraceIdOf(header), "") << header;
  }
}

}  // namespace
}  // namespace baton
