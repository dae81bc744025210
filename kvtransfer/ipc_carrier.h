// The `ipc` transport, for two processes on one GPU: the receiver maps the sender's pool and copies
// from it. The mapping keeps that memory in use even if the sender dies, so it ends with the link.
#pragma once

#include <cstddef>
#include <memory>

#include "backend/kv_store.h"
#include "kvtransfer/carrier.h"
#include "kvtransfer/ipc_calls.h"

namespace baton::handoff {

// `ipc` and `store` outlive the carriers.
std::unique_ptr<Carrier> NewIpcSendingEnd(Ipc& ipc, const KvStore& store);
std::unique_ptr<Carrier> NewIpcReceivingEnd(Ipc& ipc, KvStore& store, const OpenWire& open,
                                            size_t trial_bytes);

}  // namespace baton::handoff
