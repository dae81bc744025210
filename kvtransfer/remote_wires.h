// The wires of another rank of this node, as the first rank sees them. A KvRank is at the other
// end. If that rank goes, so has all that could touch its blocks, and every action is answered by
// failure.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/event_loop.h"
#include "kvtransfer/rank_socket.h"
#include "kvtransfer/rank_wires.h"

namespace baton::handoff {

class RemoteWires final : public RankWires {
 public:
  RemoteWires(EventLoop& loop, int rank, int socket, Report report);

  void Perform(const WireAction& action) override;

 private:
  // The answers that fences wait for.
  struct Owed {
    std::set<uint64_t> copies;
    bool close = false;
  };

  void OnMessage(const std::string& bytes);
  void AnswerForLostRank();

  EventLoop& loop_;
  const int rank_;
  const Report report_;
  std::map<LinkEpoch, Owed> wires_;
  bool lost_ = false;
  RankSocket socket_;
};

}  // namespace baton::handoff
