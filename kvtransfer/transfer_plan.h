// Which rank of a prefill node sends which bytes of a block to which rank of a decode node.
#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "backend/kv_store.h"
#include "backend/rank_layout.h"
#include "kvtransfer/transfer.h"

namespace baton::handoff {

// All that one rank sends to another.
struct Lane {
  struct End {
    int rank = 0;
    KvPart part;  // Of the rank's own blocks.
  };

  const End& end(Direction direction) const { return direction == Direction::kSend ? from : to; }

  End from;
  End to;
};

// INVALID_ARGUMENT unless `layout` can hold blocks of that shape.
absl::Status CheckLayout(const KvShape& whole, const RankLayout& layout);

// Every byte that a receiving rank holds is in exactly one of its lanes, and no lane is empty.
// Where several senders hold a head they share the work, and like layouts pair rank with rank.
//
// Ranks that each take their lanes in this order, waiting for one before the next, cannot deadlock:
// the first unfinished lane has both its ends. The order also keeps many lanes busy at once.
std::vector<Lane> PlanLanes(const KvShape& whole, const RankLayout& from, const RankLayout& to);

// The number of lanes of the busiest rank at that end.
int MostLanes(std::span<const Lane> lanes, Direction direction);

}  // namespace baton::handoff
