// The half of a driver that both ends share. It owns the node's wires and its copy thread, and
// carries out every action but Call, Write, HangUp, Linked and LinkChanged.
//
// For the loop's thread. Handlers run there too, never inside a method. Destroy it after the loop
// has stopped.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>

#include "backend/kv_store.h"
#include "base/event_loop.h"
#include "kvtransfer/link_actions.h"
#include "kvtransfer/transport.h"
#include "kvtransfer/wire.h"

namespace baton::handoff {

// How often a driver calls its protocol's Tick().
inline constexpr Duration kTickPeriod = std::chrono::milliseconds(100);

class LinkWorkers {
 public:
  using NewTransport = std::function<std::unique_ptr<Transport>(const OpenWire&)>;

  struct Handlers {
    std::function<void(LinkEpoch, const WireEvent&)> on_wire;
    std::function<void(TransferId, TransferResult)> on_done;
  };

  LinkWorkers(EventLoop& loop, KvStore& store, const LinkTerms& terms, Direction direction,
              NewTransport new_grpc_transport, Handlers handlers);
  ~LinkWorkers();

  void Perform(Action action);

 private:
  std::unique_ptr<Carrier> NewCarrier(const OpenWire& open) const;
  void Open(const OpenWire& open);

  EventLoop& loop_;
  const Direction direction_;
  const NewTransport new_grpc_transport_;
  const Handlers handlers_;
  EventLoop copy_thread_{"kv-copy"};
  const WireSite site_;
  std::map<LinkEpoch, Wire> wires_;
};

}  // namespace baton::handoff
