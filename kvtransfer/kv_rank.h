// The handoff at a rank other than the first. It does as the first rank's KvSender or KvReceiver
// says, and exchanges its share of each piece with the peer's ranks directly.
//
// It works on threads of its own, and ends its links when the first rank closes the socket.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "backend/kv_store.h"
#include "backend/rank_layout.h"
#include "kvtransfer/link_options.h"

namespace baton {

class KvRank {
 public:
  struct Options {
    RankLayout layout;
    KvShape whole_kv;
    int rank = 1;
    int socket = -1;     // The other end of one of LinkRanks::sockets. It outlives the KvRank.
    bool sends = false;  // Whether this is a prefill node.
    std::string host;    // If so, the rank listens on a free port there.
    LinkLimits limits;   // The first rank's.
    Nccl* nccl = SystemNccl();
  };

  // `store` outlives it.
  static absl::StatusOr<std::unique_ptr<KvRank>> Start(KvStore& store, const Options& options);

  virtual ~KvRank() = default;
};

}  // namespace baton
