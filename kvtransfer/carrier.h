// How one end of a link gets pieces across: through staging slots and a transport, or by IPC.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "kvtransfer/link_actions.h"

namespace baton::handoff {

// Made anywhere, then used and destroyed on its wire's thread unless a method says otherwise. Calls
// there may wait for the peer, until Interrupt(). It is destroyed only after its last Copy().
class Carrier {
 public:
  virtual ~Carrier() = default;

  // Called first. The sending end returns what the receiving end needs in order to find it.
  virtual absl::StatusOr<std::string> Prepare() = 0;
  // Returns a trial's bytes per second, or 0 at an end that runs none.
  virtual absl::StatusOr<double> Connect() = 0;

  // On the rank's copy thread. Never waits for the peer.
  virtual absl::Status Copy(const CopyPiece& piece) = 0;
  virtual absl::Status Move(const MovePiece& piece) = 0;

  // Thread-safe, and does not block. Makes the call that waits now, or the next that does, fail.
  virtual void Interrupt() {}
  // The last call here, while copies may still run: stops whatever waits for the peer.
  virtual void Disconnect() {}
};

// The bytes per second of `exchange`. A first run makes the connections and buffers, which a
// request must not wait for, and the second is timed.
inline absl::StatusOr<double> RunTrial(size_t bytes, absl::FunctionRef<absl::Status()> exchange) {
  RETURN_IF_ERROR(exchange());
  const Deadline start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(exchange());
  return bytes / ToSeconds(std::chrono::steady_clock::now() - start);
}

}  // namespace baton::handoff
