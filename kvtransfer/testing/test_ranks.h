// The pools of a test node's ranks, and the KvRank of each but the first, on threads.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "kvtransfer/kv_rank.h"
#include "kvtransfer/link_options.h"
#include "kvtransfer/testing/test_store.h"

namespace baton::handoff {

class TestRanks {
 public:
  // The shape is `options.ranks.whole_kv` or, without that, TestShape(options.drafter).
  TestRanks(LinkOptions options, Direction direction);
  ~TestRanks();

  // For the first rank: with the sockets.
  const LinkOptions& options() const { return options_; }
  std::deque<TestStore>& stores() { return stores_; }

  // As if its process had died.
  void Lose(int rank) { others_.at(rank - 1).reset(); }

 private:
  LinkOptions options_;
  std::deque<TestStore> stores_;
  std::vector<int> sockets_;
  std::vector<std::unique_ptr<KvRank>> others_;
};

}  // namespace baton::handoff
