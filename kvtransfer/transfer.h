// The words that the roles and the handoff share.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace baton {

// One life of one link between a decode node and a prefill node. Drawn at random by the decode
// node.
using LinkEpoch = uint64_t;

// One request's KV, named by the node that holds the id.
using TransferId = uint64_t;

enum class TransportChoice : uint8_t { kAuto, kNccl, kIpc, kGrpc };

// A transfer's one terminal event. It is also the fence: nothing touches the blocks after it.
struct TransferResult {
  absl::Status status;
  std::string transport;
  int64_t bytes = 0;
  double seconds = 0;
  // At a receiver, with an OK status: the sender had another drafter or none, so the blocks' draft
  // layers hold zeros.
  bool draft_kv_missing = false;
};

}  // namespace baton
