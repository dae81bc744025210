// One end of a one-way pipe that moves bytes in order and knows no requests.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "backend/kv_store.h"
#include "kvtransfer/transfer.h"

namespace baton::handoff {

// Which pipe it is.
struct LaneName {
  LinkEpoch epoch;
  int lane;
  // At the receiving end: the sender's address, and what Prepare() returned there.
  std::string address;
  std::string rendezvous;
};

// Made anywhere, then used and destroyed on its link's wire thread, where calls may wait for the
// peer. The link's deadlines end those waits, through Interrupt(). After an error only the
// destructor is called, and once that returns nothing touches the buffers.
class Transport {
 public:
  virtual ~Transport() = default;

  // Where Move()'s buffers must lie.
  virtual Memory memory() const = 0;

  // Called first. The sending end returns what the receiving end needs in order to find it.
  virtual absl::StatusOr<std::string> Prepare() { return ""; }
  virtual absl::Status Connect() = 0;

  // Sends or receives. The two ends make the same calls, with the same sizes, in the same order.
  virtual absl::Status Move(std::byte* data, size_t bytes) = 0;

  // Thread-safe, and does not block. Makes the call that waits now, or the next that does, fail.
  virtual void Interrupt() = 0;
};

}  // namespace baton::handoff
