// The prefill node's end of the handoff: it accepts links and sends blocks over them as their
// layers are computed. It sees block ids; the caller holds the lease until on_done.
//
// Methods are for the loop's thread. Handlers run there too, but never inside a method. Destroy it
// after the loop has stopped and the gRPC server is gone.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backend/kv_store.h"
#include "base/event_loop.h"
#include "kvtransfer/link_options.h"
#include "kvtransfer/transfer.h"

namespace grpc {
class Service;
}

namespace baton {

class KvSender {
 public:
  struct Handlers {
    // Exactly once for each Begin(): all was sent, or it was cancelled, or its link is gone.
    std::function<void(TransferId, TransferResult)> on_done;
  };

  KvSender(EventLoop& loop, KvStore& store, LinkOptions options, Handlers handlers);
  ~KvSender();

  // For the node's gRPC server.
  grpc::Service* service();

  // `blocks` go, in order, to the blocks that the peer on `link` expects under `peer_id`.
  void Begin(TransferId id, LinkEpoch link, TransferId peer_id, std::vector<BlockId> blocks);

  // The transfer's first `blocks` blocks are final in the first `layers` layers. Marks add up: a
  // later one never takes back an earlier one. Draft layers are numbered after the model's, and
  // are ignored unless the peer has the same drafter.
  void MarkReady(TransferId id, int blocks, int layers);

  // Like MarkReady(), does nothing for a transfer that has ended.
  void Cancel(TransferId id);

  // For a node that has no more to send and means to exit, since what was sent may not have arrived
  // yet. Refuses new links, and has each peer end its own once it has every piece. The links'
  // deadlines bound the wait until closed().
  void Close();
  bool closed() const;

 private:
  class Driver;
  std::unique_ptr<Driver> driver_;
};

}  // namespace baton
