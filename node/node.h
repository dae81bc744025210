// What both roles share: the model, the engine, the loop that owns the state, the probes and the
// status stream. A role's server builds on it in three steps: Open(), its own parts, Serve().
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "base/event_loop.h"
#include "base/grpc_setup.h"
#include "base/http/http_server.h"
#include "baton/internal/v1/node.pb.h"
#include "metrics/request_log.h"
#include "node/engine_driver.h"
#include "node/guide_driver.h"
#include "node/loaded_model.h"
#include "node/node_core.h"
#include "node/node_options.h"

namespace baton {

class Node {
 public:
  // Serves the probes, then loads the model.
  static absl::StatusOr<std::unique_ptr<Node>> Open(NodeOptions options, wire::Role role,
                                                    const SpeculativeConfig& speculation,
                                                    const std::optional<Gpu>& gpu,
                                                    size_t set_aside_bytes);
  ~Node();

  // A handler for the loop that passes its arguments to `event`, a method of `target`, with
  // the time if the method takes it, and then settles the engine.
  template <typename Target, typename Event>
  auto Bind(Target& target, Event event) {
    return [this, &target, event]<typename... Args>(Args&&... args) {
      if constexpr (std::is_invocable_v<Event, Target&, Args..., Instant>) {
        (target.*event)(std::forward<Args>(args)..., Instant::Now());
      } else {
        (target.*event)(std::forward<Args>(args)...);
      }
      engine_->engine().Settle(Instant::Now());
    };
  }

  // For the ServerStreams of the role's own service.
  template <typename Streams, typename R>
  Streams::Handlers CallHandlers(R& role) {
    return {.on_message = Bind(role, &R::OnRequest),
            .on_end = Bind(role, &R::OnHangUp),
            .on_open = Bind(*core_, &NodeCore::OnCallOpened),
            .on_closed = Bind(*core_, &NodeCore::OnCallClosed)};
  }

  // Listens for gRPC, with the role's `services` beside the node's own, and turns ready.
  // `perform_actions` runs on the loop whenever the role may have some. `close_links` is
  // NodeCore's option.
  template <typename Streams>
  absl::Status Serve(std::vector<grpc::Service*> services, Role& role, Streams& calls,
                     std::function<void()> perform_actions,
                     std::function<bool()> close_links = nullptr) {
    RoleDriver driver{.role = &role,
                      .perform_actions = std::move(perform_actions),
                      .close_links = std::move(close_links)};
    driver.cut = std::bind_front(&Streams::Cut, &calls);
    driver.unsent = std::bind_front(&Streams::Unsent, &calls);
    return Listen(std::move(services), std::move(driver));
  }

  // Turns unready, and returns when the process may exit. Not from the loop's thread.
  void Drain();

  // After this no handler runs and no call is open, so the role may destroy its parts.
  void Stop();

  EventLoop& loop() { return loop_; }
  RoleContext context() { return core_->context(); }
  NodeMetrics& metrics() { return metrics_; }
  const RequestLog& request_log() const { return request_log_; }
  const std::string& drafter_name() const { return model_->own->drafter_name(); }
  // Rank 0's pool, what all ranks hold of a block together, and a socket to each of the others.
  KvStore& kv() { return model_->own->backend().kv(); }
  const KvShape& whole_kv() const { return model_->own->whole_kv(); }
  const std::vector<int>& rank_sockets() const { return model_->rank_sockets; }
  const wire::Fingerprint& fingerprint() const { return model_->fingerprint; }

 private:
  class StatusService;

  struct RoleDriver {
    Role* role = nullptr;
    std::function<void()> perform_actions;
    std::function<bool()> close_links;  // May be empty.
    std::function<void(StreamId, absl::Status)> cut;
    std::function<size_t(StreamId)> unsent;
  };

  explicit Node(NodeOptions options);
  void MakeCore(wire::Role role);
  absl::Status Listen(std::vector<grpc::Service*> services, RoleDriver driver);
  void OnSettled();

  const NodeOptions options_;
  EventLoop loop_{"baton-node"};
  MetricRegistry registry_;
  NodeMetrics metrics_{registry_};
  RequestLog request_log_{registry_};
  std::atomic<bool> ready_ = false;
  std::atomic<bool> accepted_ = false;
  std::atomic<Deadline> healthy_until_ = Deadline::max();
  absl::Notification drained_;
  std::unique_ptr<HttpServer> http_;
  std::optional<LoadedModel> model_;
  RoleDriver driver_;
  std::unique_ptr<EngineDriver> engine_;
  std::unique_ptr<NodeCore> core_;
  std::unique_ptr<GuideDriver> guides_;
  std::unique_ptr<StatusService> status_service_;
  std::unique_ptr<GrpcServer> grpc_;
};

}  // namespace baton
