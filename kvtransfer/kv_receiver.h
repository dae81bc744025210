// The decode node's end of the handoff: it keeps one link to each prefill node and writes what
// arrives into reserved blocks. It sees block ids; the caller holds the lease until on_done.
//
// Methods are for the loop's thread. Handlers run there too, but never inside a method. Destroy it
// after the loop has stopped.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/kv_store.h"
#include "base/event_loop.h"
#include "kvtransfer/link_options.h"
#include "kvtransfer/transfer.h"

namespace baton {

class KvReceiver {
 public:
  struct Handlers {
    // At most once for each Expect(): its link is up, so the prefill node can be asked.
    // Never after Cancel().
    std::function<void(TransferId, LinkEpoch)> on_linked;
    // Exactly once for each Expect(). OK means that every layer of every block is in place.
    std::function<void(TransferId, TransferResult)> on_done;
    // Optional. OK when a link to `address` comes up. The reason whenever one is lost or an attempt
    // fails, ahead of the on_done of the transfers that waited for it to come up.
    std::function<void(const std::string& address, const absl::Status&)> on_link;
  };

  KvReceiver(EventLoop& loop, KvStore& store, LinkOptions options, Handlers handlers);
  ~KvReceiver();

  // Starts a link to the prefill node at `address` in the background, unless there is one or the
  // last attempt has only just failed. An address without a link is forgotten after a minute.
  void Meet(const std::string& address);

  // Awaits `blocks` (at least one) from that node, meeting it first if need be. Fails when the link
  // cannot be made, breaks or falls silent. An id is never used twice, because pieces of a
  // cancelled transfer may still be on their way.
  void Expect(TransferId id, const std::string& address, std::vector<BlockId> blocks);

  // Does nothing for a transfer that has ended. on_done follows without waiting for the peer.
  void Cancel(TransferId id);

  // The links that are up.
  std::vector<LinkStats> Links() const;

 private:
  class Driver;
  std::unique_ptr<Driver> driver_;
};

}  // namespace baton
