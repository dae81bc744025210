#include "cli/status_table.h"

#include <google/protobuf/text_format.h>

#include "base/testing.h"

namespace baton {
namespace {

std::string Table(const std::string& text) {
  v1::GetStatusResponse cluster;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &cluster));
  return StatusTable(cluster);
}

TEST(StatusTable, HasALineForEachNode) {
  EXPECT_EQ(Table(R"(
      model: "m" ready: true requests: 7 waiting_requests: 1
      nodes { address: "a:1" role: NODE_ROLE_PREFILL state: NODE_STATE_DOWN reason: "silent" }
      nodes { address: "b:2" role: NODE_ROLE_DECODE state: NODE_STATE_DRAINING name: "décodé"
              system_fingerprint: "fp" running: 4 waiting: 2 queued_tokens: 90 total_blocks: 100
              available_blocks: 70 unreachable_prefill: ["a:1", "c:3"] })"),
            R"(m: ready. Open requests: 7, of which waiting for a node: 1

ROLE     NAME    ADDRESS  STATE     RUNNING  WAITING  TOKENS  BLOCKS  FINGERPRINT  NOTE
prefill  -       a:1      down      -        -        -       -       -            silent
decode   décodé  b:2      draining  4        2        90      30/100  fp           cannot reach a:1, c:3
)");
}

TEST(StatusTable, PeersTextStaysText) {
  const std::string table = Table(R"(
      model: "\033[2J\n%s"
      nodes { address: "a\r:1" state: 99 name: "x\ny\tz\302\233" reason: "\n\a" total_blocks: 1
              system_fingerprint: "\033]0;" unreachable_prefill: "\b\n" })");
  EXPECT_EQ(std::ranges::count_if(table, [](unsigned char c) { return c < ' ' || c > '~'; }), 4);
  EXPECT_THAT(table, testing::AllOf(testing::StartsWith("[2J %s: not ready"),
                                    testing::HasSubstr("x y z  a:1      unknown")));
}

}  // namespace
}  // namespace baton
