// The life of every request in the router: preparing, waiting for a node, any number of attempts,
// and its end. Part of RouterCore, which describes the events.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "metrics/router_metrics.h"
#include "router/membership.h"
#include "router/open_request.h"
#include "router/placer.h"
#include "router/prepared_request.h"
#include "router/router_actions.h"

namespace baton {

class RequestFlow {
 public:
  // How long a reply that met a stop string waits for the node's record before ending without it.
  static constexpr Duration kRecordWait = std::chrono::seconds(2);

  // Appends to `actions`. All that it takes by reference must outlive it.
  RequestFlow(const RoutingOptions& options, Tokenizer tokenizer, const Membership& membership,
              Placer& placer, RouterMetrics& metrics, RouterActions& actions);

  void OnArrival(RequestId id, Instant now);
  void OnPrepared(RequestId id, absl::StatusOr<PreparedRequest> prepared, Instant now);
  void OnReply(StreamId stream, const wire::DecodeReply& reply, Instant now);
  void OnJobEnd(StreamId stream, const absl::Status& status, Instant now);
  void OnNodesChanged(const std::vector<Membership::Loss>& losses, Instant now);
  void OnHangUp(RequestId id);
  void OnTick(Instant now);

  // Refuses all later arrivals.
  void Close() { closed_ = true; }
  void EndAll(const absl::Status& status);

  bool closed() const { return closed_; }
  int size() const { return requests_.size(); }
  int waiting() const { return waiting_.size(); }

 private:
  // Lowest first: by priority, then resumed before new, then by arrival.
  using Rank = std::tuple<int, bool, RequestId>;
  struct Context {
    int max_model_len;
    int shared_model_len;
    Deadline seen;
  };

  static Rank RankOf(const OpenRequest& request);
  OpenRequest* Find(RequestId id);
  OpenRequest* OfStream(StreamId stream);
  // In order of arrival. A copy, so that the caller may end them.
  template <typename Predicate>
  std::vector<OpenRequest*> Select(const Predicate& predicate);

  absl::Status Admit(OpenRequest& request, PreparedRequest prepared, Deadline now);
  void NoteContext(Deadline now);
  // Every attempt begins here, so that no request passes one that ranks before it.
  void PlaceWaiting(Instant now);
  void Start(OpenRequest& request, std::string job_id, const Placement& placement, Instant now);
  void EndAttempt(OpenRequest& request);
  void Send(const OpenRequest& request, v1::GenerateResponse delta);

  // These three may end the request and destroy it. The first otherwise makes it wait.
  void Interrupt(OpenRequest& request, Setback setback, std::string_view reason, Instant now);
  void Finish(OpenRequest& request, const wire::DecodeReply::Finish& finish,
              v1::GenerateResponse delta, Instant now);
  void Remove(OpenRequest& request, absl::Status status);

  const RoutingOptions& options_;
  const Tokenizer tokenizer_;
  const Membership& membership_;
  Placer& placer_;
  RouterMetrics& metrics_;
  RouterActions& actions_;
  std::map<RequestId, OpenRequest> requests_;  // Ordered, so that a run can be repeated exactly.
  std::map<Rank, OpenRequest*> waiting_;       // Those that are prepared and have no attempt.
  absl::flat_hash_map<StreamId, OpenRequest*> attempts_;
  std::optional<Context> context_;  // As of when a decode node last took requests.
  StreamId next_stream_ = 1;
  bool closed_ = false;
};

}  // namespace baton
