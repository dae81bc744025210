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

enum class Direction : uint8_t { kSend, kReceive };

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

// What the decode node has measured of a link that is up.
struct LinkStats {
  std::string peer;  // The prefill node's address.
  std::string transport;
  double trial_bytes_per_second = 0;
  int64_t bytes = 0;
  double busy_seconds = 0;  // With an announced piece that had yet to cross.
};

}  // namespace baton
