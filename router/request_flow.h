// The life of every request in the router: preparing, then for each of its choices a wait for a
// node and any number of attempts, and its end. Part of RouterCore, which describes the events.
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
  // The most choices of one request that wait or run at once. The others cost nothing until then.
  static constexpr int kMaxOpenChoices = 256;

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
  int waiting() const { return waiting_.size(); }  // Choices.
  // The choices whose node has sent a token, and all others, open or not. A request counts as one
  // until it is prepared.
  int streaming() const { return streaming_; }
  int not_streaming() const { return unprepared_ + unfinished_ - streaming_; }

 private:
  // Lowest first: by priority, then resumed before new, then by arrival, then by index.
  using Rank = std::tuple<int, bool, RequestId, int>;
  struct Context {
    int max_model_len;
    int shared_model_len;
    Deadline seen;
  };

  static Rank RankOf(const OpenChoice& choice);
  int queued() const { return unprepared_ + waiting_.size(); }
  OpenRequest* Find(RequestId id);
  OpenChoice* OfStream(StreamId stream);
  // Calls `act` for each choice whose attempt `holds`, in order of arrival. It may end requests.
  template <typename Predicate, typename Action>
  void ForAttempts(const Predicate& holds, const Action& act);

  absl::Status Admit(OpenRequest& request, PreparedRequest prepared, Deadline now);
  void NoteContext(Deadline now);
  // Makes as many further choices wait as the bounds allow. False if none.
  bool OpenChoices(OpenRequest& request);
  // Every attempt begins here, so that no choice passes one that ranks before it.
  void PlaceWaiting(Instant now);
  void Start(OpenChoice& choice, std::string job_id, const Placement& placement, Instant now);
  // `end` is a literal, for the log.
  void EndAttempt(OpenChoice& choice, std::string_view end);
  void Send(const OpenChoice& choice, v1::GenerateResponse delta);

  // These three may end the request and destroy it. The first otherwise makes the choice wait, and
  // the second says whether others now do.
  void Interrupt(OpenChoice& choice, Setback setback, std::string_view reason, Instant now);
  bool Finish(OpenChoice& choice, const wire::DecodeReply::Finish& finish,
              v1::GenerateResponse delta, Instant now);
  void Remove(OpenRequest& request, absl::Status status);

  const RoutingOptions& options_;
  const Tokenizer tokenizer_;
  const Membership& membership_;
  Placer& placer_;
  RouterMetrics& metrics_;
  RouterActions& actions_;
  std::map<RequestId, OpenRequest> requests_;  // Ordered, so that a run can be repeated exactly.
  std::map<Rank, OpenChoice*> waiting_;        // The open choices that have no attempt.
  absl::flat_hash_map<StreamId, OpenChoice*> attempts_;
  int unprepared_ = 0;
  int unfinished_ = 0;  // The sum over all requests.
  int streaming_ = 0;
  std::optional<Context> context_;  // As of when a decode node last took requests.
  StreamId next_stream_ = 1;
  bool closed_ = false;
};

}  // namespace baton
