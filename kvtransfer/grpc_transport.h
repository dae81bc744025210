// The `grpc` transport: for each lane a Link.Bulk call from the receiver, on a connection of its
// own.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "baton/internal/v1/link.grpc.pb.h"
#include "kvtransfer/transfer.h"
#include "kvtransfer/transport.h"
#include "proto/fingerprint.h"

namespace baton::handoff {

std::unique_ptr<Transport> NewGrpcReceivingEnd(const LaneName& name);

// Makes a rank's sending ends, and hands each the call that names it. Thread-safe. It
// outlives them and the gRPC server.
class GrpcSendingEnds {
 public:
  // `port` is where the calls are served, or 0 for the node's own port.
  std::unique_ptr<Transport> New(const LaneName& name, int port);

  // What the service's method returns.
  grpc::ServerWriteReactor<wire::BulkChunk>* Accept(grpc::CallbackServerContext& context,
                                                    const wire::BulkRequest& request);

 private:
  class End;
  using Key = std::pair<LinkEpoch, int>;

  std::mutex mutex_;
  std::map<Key, End*> ends_;
};

}  // namespace baton::handoff
