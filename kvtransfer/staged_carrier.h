// Carries one rank's share of each piece through staging slots, over a transport for each lane.
#pragma once

#include <memory>
#include <vector>

#include "backend/kv_store.h"
#include "kvtransfer/carrier.h"
#include "kvtransfer/transport.h"

namespace baton::handoff {

// One rank's end of a lane.
struct CarriedLane {
  int number;
  KvPart part;
  std::unique_ptr<Transport> transport;
};

// `store` outlives it. `lanes` are in the plan's order, and there may be none. Its rendezvous is a
// LaneRendezvous, and its trial's rate is in bytes of the whole KV.
std::unique_ptr<Carrier> NewStagedCarrier(KvStore& store, Direction direction, int slots,
                                          const OpenWire& open, std::vector<CarriedLane> lanes);

}  // namespace baton::handoff
