// The one request path. Drives RouterCore from one loop, over gRPC streams to the nodes.
// Thread-safe.
#pragma once

#include <functional>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "baton/v1/cluster.pb.h"
#include "metrics/registry.h"
#include "router/api_call.h"
#include "router/caller.h"
#include "router/resolver.h"
#include "router/routing_options.h"
#include "router/served_model.h"

namespace baton {

class Dispatcher {
 public:
  // `model` and `registry` must outlive it.
  Dispatcher(const ServedModel& model, const RoutingOptions& options, Resolver resolver,
             MetricRegistry& registry);
  ~Dispatcher();

  // Begins to watch the nodes. `on_ready` runs on the loop whenever readiness changes.
  void Start(std::function<void(bool)> on_ready);

  // Begins a drain, and returns when no request is open and none is accepted.
  void Drain();

  // Ends the open requests with UNAVAILABLE and stops the loop. Later requests are dropped.
  void Stop();

  // `bytes` is the size of the request as it came. `call` gives it its ids, and hears of its end
  // after `caller`.
  RequestId Generate(std::shared_ptr<Caller> caller, std::shared_ptr<ApiCall> call, size_t bytes);

  // Stops the request's work everywhere, unless it has ended.
  void Cancel(RequestId id);

  // Runs `task` on a worker thread, unless too much waits for one. It holds `bytes` until then.
  absl::Status Offload(size_t bytes, absl::AnyInvocable<void()> task);

  const ServedModel& model() const;
  // These two never wait for the loop, and lag behind it by at most a tick.
  std::shared_ptr<const v1::GetStatusResponse> status() const;
  // The longest context of the decode nodes that take requests, or 0 if none does.
  int max_model_len() const;

 private:
  struct Driver;

  std::unique_ptr<Driver> driver_;
};

}  // namespace baton
