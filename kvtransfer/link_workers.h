// The half of a driver that both ends share. It has every rank carry out the actions for a wire,
// and itself carries out the rest but Call, Write, HangUp, Linked and LinkChanged.
//
// For the loop's thread. Handlers run there too, never inside a method. Destroy it after the loop
// has stopped.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "backend/kv_store.h"
#include "base/event_loop.h"
#include "kvtransfer/link_actions.h"
#include "kvtransfer/local_wires.h"
#include "kvtransfer/wire_join.h"

namespace baton::handoff {

// How often a driver calls its protocol's Tick().
inline constexpr Duration kTickPeriod = std::chrono::milliseconds(100);

class LinkWorkers {
 public:
  struct Handlers {
    std::function<void(LinkEpoch, const WireEvent&)> on_wire;
    std::function<void(TransferId, TransferResult)> on_done;
  };

  LinkWorkers(EventLoop& loop, KvStore& store, const LinkTerms& terms, RankRole role,
              Handlers handlers);

  void Perform(Action action);

 private:
  void TellRanks(const WireAction& action);
  void OnRankEvent(LinkEpoch epoch, const WireEvent& event);

  EventLoop& loop_;
  const LinkTerms& terms_;
  const Handlers handlers_;
  std::map<LinkEpoch, WireJoin> joins_;
  std::vector<std::unique_ptr<RankWires>> ranks_;
};

}  // namespace baton::handoff
