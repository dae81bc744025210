// Carries pieces through staging slots, which a transport sends and receives.
#pragma once

#include <cstddef>
#include <memory>

#include "backend/kv_store.h"
#include "kvtransfer/carrier.h"
#include "kvtransfer/transport.h"

namespace baton::handoff {

// `store` outlives it.
std::unique_ptr<Carrier> NewStagedCarrier(KvStore& store, Direction direction, int slots,
                                          size_t slot_bytes, std::unique_ptr<Transport> transport);

}  // namespace baton::handoff
