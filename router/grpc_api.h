// baton.v1.Inference and baton.v1.Cluster, as skins over the dispatcher.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/grpc_setup.h"
#include "router/dispatcher.h"

namespace baton {

// Thread-safe.
class GrpcApi {
 public:
  // As in RouterOptions.
  struct Limits {
    size_t max_unsent_bytes;
    size_t max_reply_bytes;
    Duration unread_timeout;
  };

  // `dispatcher` and `ledger` must outlive it. Health starts as NOT_SERVING.
  static absl::StatusOr<std::unique_ptr<GrpcApi>> Start(const std::string& host, int port,
                                                        Limits limits, PublicGrpcOptions options,
                                                        Dispatcher& dispatcher,
                                                        const CallLedger& ledger);
  ~GrpcApi();

  void SetServing(bool serving);
  int port() const { return server_->port(); }
  // The Generate calls whose status has not been sent.
  int open_calls() const { return open_calls_; }

 private:
  GrpcApi() = default;

  std::atomic<int> open_calls_ = 0;
  std::unique_ptr<grpc::Service> inference_;
  std::unique_ptr<grpc::Service> cluster_;
  std::unique_ptr<GrpcServer> server_;
};

}  // namespace baton
