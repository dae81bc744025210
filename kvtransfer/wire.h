// The working parts of one link at one rank: its carrier, and the one thread on which that may wait
// for the peer. Methods carry out the actions of the same name, from one thread, without blocking.
#pragma once

#include <functional>
#include <memory>

#include "absl/synchronization/notification.h"
#include "backend/kv_store.h"
#include "base/event_loop.h"
#include "kvtransfer/carrier.h"
#include "kvtransfer/link_actions.h"
#include "kvtransfer/link_terms.h"

namespace baton::handoff {

// What a rank's wires share. All of it outlives them.
struct WireSite {
  const LinkTerms& terms;
  KvStore& store;
  // Never waits for a peer, so that a cancelled transfer's fence is always quick.
  EventLoop& copy_thread;
};

class Wire {
 public:
  // Starts the set-up. `report` is called on the wire's thread and on the copy thread.
  Wire(const WireSite& site, std::unique_ptr<Carrier> carrier,
       std::function<void(WireEvent)> report);

  // Quick after WireClosed. Before, it closes the wire and waits, up to the limit for that.
  ~Wire();

  void Copy(CopyPiece piece);
  void Move(const MovePiece& piece);
  void Close();

 private:
  absl::Status SetUp();
  // Runs `step` on the wire's thread, unless an earlier one has failed.
  void Run(std::function<absl::Status()> step);

  const WireSite site_;
  const std::function<void(WireEvent)> report_;
  std::unique_ptr<Carrier> carrier_;
  bool failed_ = false;   // Touched by the wire's thread alone.
  bool closing_ = false;  // Touched by the caller's thread alone.
  absl::Notification closed_;
  EventLoop thread_{"kv-wire"};
};

}  // namespace baton::handoff
