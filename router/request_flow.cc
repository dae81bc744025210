#include "router/request_flow.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton {
namespace {

// The demands that found no node in one pass over the waiting requests. They answer for all that
// are no smaller, so that a long queue costs few placements.
class Misses {
 public:
  std::optional<NoPlacement> Find(const Demand& demand) const {
    for (const Miss& miss : misses_) {
      if (miss.resume_on == demand.resume_on && miss.resumed == demand.resumed &&
          miss.total_tokens <= demand.total_tokens) {
        return miss.why;
      }
    }
    return std::nullopt;
  }

  void Add(const Demand& demand, NoPlacement why) {
    if (demand.excluded.empty()) {
      misses_.push_back({demand.resume_on, demand.resumed, demand.total_tokens, why});
    }
  }

 private:
  struct Miss {
    std::optional<FingerprintDigest> resume_on;
    bool resumed;
    int total_tokens;
    NoPlacement why;
  };

  std::vector<Miss> misses_;
};

}  // namespace

RequestFlow::RequestFlow(const RoutingOptions& options, Tokenizer tokenizer,
                         const Membership& membership, Placer& placer, RouterMetrics& metrics,
                         RouterActions& actions)
    : options_(options),
      tokenizer_(std::move(tokenizer)),
      membership_(membership),
      placer_(placer),
      metrics_(metrics),
      actions_(actions) {}

RequestFlow::Rank RequestFlow::RankOf(const OpenRequest& request) {
  return {request.job().priority(), !request.itinerary.resumed(), request.id};
}

OpenRequest* RequestFlow::Find(RequestId id) {
  const auto it = requests_.find(id);
  return it == requests_.end() ? nullptr : &it->second;
}

OpenRequest* RequestFlow::OfStream(StreamId stream) {
  const auto it = attempts_.find(stream);
  return it == attempts_.end() ? nullptr : it->second;
}

template <typename Predicate>
std::vector<OpenRequest*> RequestFlow::Select(const Predicate& predicate) {
  std::vector<OpenRequest*> selected;
  for (auto& [id, request] : requests_) {
    if (predicate(request)) selected.push_back(&request);
  }
  return selected;
}

void RequestFlow::OnArrival(RequestId id, Instant now) {
  const int queued = requests_.size() - attempts_.size();
  OpenRequest& request =
      requests_.emplace(id, OpenRequest{id, now, Itinerary(options_)}).first->second;
  request.record.set_arrival_time(now.unix_seconds);
  if (closed_) return Remove(request, absl::UnavailableError("the router is stopping"));
  if (queued >= options_.max_queued_requests) {
    return Remove(request, absl::ResourceExhaustedError(absl::StrCat(
                               "the router's queue is full, with ", queued, " requests")));
  }
  actions_.emplace_back(router_action::Tokenize{id, placer_.BlockSize()});
}

void RequestFlow::OnPrepared(RequestId id, absl::StatusOr<PreparedRequest> prepared, Instant now) {
  OpenRequest* request = Find(id);
  if (request == nullptr || request->reply) return;
  request->record.set_tokenize_seconds(SecondsBetween(request->arrival, now));
  absl::Status status = prepared.status();
  if (status.ok()) status = Admit(*request, *std::move(prepared), now.steady);
  if (!status.ok()) return Remove(*request, std::move(status));
  PlaceWaiting(now);
}

absl::Status RequestFlow::Admit(OpenRequest& request, PreparedRequest prepared, Deadline now) {
  NoteContext(now);
  // A node that has just gone is likely to be back soon. One that never came is not.
  if (!context_ || now - context_->seen > options_.failover_timeout) {
    return absl::UnavailableError("no decode node is up");
  }
  RETURN_IF_ERROR(FitToContext(context_->max_model_len, prepared, context_->shared_model_len));
  metrics_.tokenize_seconds.Observe(request.record.tokenize_seconds());
  request.reply.emplace(std::move(prepared), tokenizer_);
  waiting_.emplace(RankOf(request), &request);
  return absl::OkStatus();
}

void RequestFlow::NoteContext(Deadline now) {
  if (const int longest = placer_.MaxModelLen(); longest > 0) {
    context_ = {longest, placer_.SharedModelLen(), now};
  }
}

void RequestFlow::PlaceWaiting(Instant now) {
  Misses misses;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    OpenRequest& request = *(next++)->second;
    const Demand demand = request.itinerary.NextDemand(request.job());
    std::optional<NoPlacement> miss = misses.Find(demand);
    if (!miss) {
      std::string job_id = request.itinerary.NextJobId(request.job());
      const PlacementResult result = placer_.Place(job_id, demand, request.reply->request().keys);
      if (const auto* placement = std::get_if<Placement>(&result)) {
        Start(request, std::move(job_id), *placement, now);
        continue;
      }
      miss = std::get<NoPlacement>(result);
      misses.Add(demand, *miss);
    }
    absl::Status may_wait = request.itinerary.OnNoPlacement(*miss, now.steady);
    if (!may_wait.ok()) Remove(request, std::move(may_wait));
  }
}

void RequestFlow::Start(OpenRequest& request, std::string job_id, const Placement& placement,
                        Instant now) {
  wire::DecodeRequest message;
  wire::Job& job = *message.mutable_start()->mutable_job() = request.job();
  job.set_id(job_id);
  job.set_resumed(request.itinerary.resumed());
  job.set_age_seconds(SecondsBetween(request.arrival, now));
  if (placement.prefill) {
    message.mutable_start()->set_prefill_address(membership_.Find(*placement.prefill)->address);
  }
  if (request.itinerary.attempts() == 0) metrics_.prompt_tokens.Increment(job.prompt_size());
  if (const std::optional<Setback> cause = request.itinerary.OnPlaced()) {
    (cause == Setback::kDrain ? metrics_.drain_migrations : metrics_.failure_migrations)
        .Increment();
  }

  const Peer& decode = *membership_.Find(placement.decode);
  const StreamId stream = next_stream_++;
  waiting_.erase(RankOf(request));
  attempts_[stream] = &request;
  request.attempt = {stream, std::move(job_id), placement.decode, placement.fingerprint,
                     decode.system_fingerprint};
  actions_.emplace_back(router_action::OpenJob{stream, *decode.watch, request.id});
  actions_.emplace_back(router_action::WriteJob{stream, std::move(message)});
}

void RequestFlow::OnReply(StreamId stream, const wire::DecodeReply& reply, Instant now) {
  OpenRequest* request = OfStream(stream);
  if (request == nullptr) return;
  v1::GenerateResponse delta;
  const absl::Status valid = request->AddTokens(reply, now, metrics_, delta);
  if (valid.ok() && reply.has_finish()) {
    return Finish(*request, reply.finish(), std::move(delta), now);
  }
  if (!delta.token_ids().empty()) {
    OpenRequest::Attempt& attempt = *request->attempt;
    if (!std::exchange(attempt.has_tokens, true)) placer_.OnFirstToken(attempt.job_id);
    Send(*request, std::move(delta));
  }
  if (!valid.ok()) return OnJobEnd(stream, valid, now);
  if (request->reply->stopped() && !request->record_due) {
    request->record_due = now.steady + kRecordWait;
    wire::DecodeRequest stop;
    stop.mutable_stop();
    actions_.emplace_back(router_action::WriteJob{stream, std::move(stop)});
  }
}

void RequestFlow::OnJobEnd(StreamId stream, const absl::Status& status, Instant now) {
  OpenRequest* request = OfStream(stream);
  if (request == nullptr) return;
  const OpenRequest::Attempt& attempt = *request->attempt;
  if (absl::IsInvalidArgument(status) && !request->last_token) {
    return Remove(*request, Annotate(status, "the decode node refused the request"));
  }
  Setback setback = Setback::kFailure;
  if (absl::IsResourceExhausted(status) && !attempt.has_tokens) {
    setback = Setback::kBusy;
  } else if (absl::IsAborted(status) || membership_.Find(attempt.node)->status->draining()) {
    setback = Setback::kDrain;
  }
  Interrupt(*request, setback, status.ok() ? "it ended the reply early" : status.message(), now);
  PlaceWaiting(now);
}

void RequestFlow::OnNodesChanged(const std::vector<Membership::Loss>& losses, Instant now) {
  NoteContext(now.steady);
  for (const Membership::Loss& loss : losses) {
    // The loss of a prefill node is for the decode node to make good.
    const auto is_there = [&](const OpenRequest& r) {
      return r.attempt && r.attempt->node == loss.node;
    };
    for (OpenRequest* request : Select(is_there)) {
      Interrupt(*request, loss.draining ? Setback::kDrain : Setback::kFailure, loss.reason, now);
    }
  }
  PlaceWaiting(now);
}

void RequestFlow::OnHangUp(RequestId id) {
  if (OpenRequest* request = Find(id)) Remove(*request, absl::CancelledError("the client is gone"));
}

void RequestFlow::OnTick(Instant now) {
  NoteContext(now.steady);
  const auto overdue = [now](const OpenRequest& r) {
    return r.record_due && now.steady >= *r.record_due;
  };
  for (OpenRequest* request : Select(overdue)) Finish(*request, {}, {}, now);
  PlaceWaiting(now);
}

void RequestFlow::EndAll(const absl::Status& status) {
  while (!requests_.empty()) Remove(requests_.begin()->second, status);
}

void RequestFlow::EndAttempt(OpenRequest& request) {
  actions_.emplace_back(router_action::CancelJob{request.attempt->stream});
  placer_.OnJobEnd(request.attempt->job_id);
  attempts_.erase(request.attempt->stream);
  request.attempt.reset();
}

void RequestFlow::Send(const OpenRequest& request, v1::GenerateResponse delta) {
  delta.set_request_id(request.reply->request().request_id);
  delta.set_system_fingerprint(request.attempt->system_fingerprint);
  actions_.emplace_back(router_action::Respond{request.id, std::move(delta)});
}

void RequestFlow::Interrupt(OpenRequest& request, Setback setback, std::string_view reason,
                            Instant now) {
  // If the reply is whole, only the record is lost.
  wire::DecodeReply::Finish finish;
  finish.set_reason(request.reply->Ending());
  if (finish.reason() != v1::FINISH_REASON_UNSPECIFIED) return Finish(request, finish, {}, now);

  absl::Status may_go_on =
      request.itinerary.OnSetback(setback, request.attempt->node, reason, now.steady);
  if (!may_go_on.ok()) {
    actions_.emplace_back(router_action::Notice{
        absl::StrCat("Giving up job ", request.job().id(), ": ", may_go_on.message())});
    return Remove(request, std::move(may_go_on));
  }
  EndAttempt(request);
  waiting_.emplace(RankOf(request), &request);
}

void RequestFlow::Finish(OpenRequest& request, const wire::DecodeReply::Finish& finish,
                         v1::GenerateResponse delta, Instant now) {
  request.Conclude(finish, now, metrics_, delta);
  Send(request, std::move(delta));
  Remove(request, absl::OkStatus());
}

void RequestFlow::Remove(OpenRequest& request, absl::Status status) {
  const RequestId id = request.id;
  if (request.attempt) EndAttempt(request);
  if (request.reply) waiting_.erase(RankOf(request));
  requests_.erase(id);
  metrics_.Outcome(status.code()).Increment();
  actions_.emplace_back(router_action::End{id, std::move(status)});
}

}  // namespace baton
