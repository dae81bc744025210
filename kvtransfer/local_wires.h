// The wires of the rank in this process, and its copy thread.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "backend/kv_store.h"
#include "base/event_loop.h"
#include "kvtransfer/rank_wires.h"
#include "kvtransfer/transport.h"
#include "kvtransfer/wire.h"

namespace baton::handoff {

// A rank's part in all of its links.
struct RankRole {
  int rank;
  Direction direction;
  std::function<std::unique_ptr<Transport>(const LaneName&)> new_grpc_transport;
};

class LocalWires final : public RankWires {
 public:
  LocalWires(EventLoop& loop, KvStore& store, const LinkTerms& terms, RankRole role, Report report);
  ~LocalWires() override { CloseAll(); }

  void Perform(const WireAction& action) override;
  // All at once: freeing one wire's device memory can wait for another's NCCL kernel.
  void CloseAll();

 private:
  std::unique_ptr<Carrier> NewCarrier(const OpenWire& open) const;
  void Open(const OpenWire& open);

  EventLoop& loop_;
  const RankRole role_;
  const Report report_;
  EventLoop copy_thread_{"kv-copy"};
  const WireSite site_;
  std::map<LinkEpoch, Wire> wires_;
};

}  // namespace baton::handoff
