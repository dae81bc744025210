#include "router/request_flow.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "metrics/request_log.h"
#include "router/choice_meter.h"
#include "router/misses.h"

namespace baton {
namespace {

std::string_view NameOf(Setback setback) {
  if (setback == Setback::kBusy) return "busy";
  return setback == Setback::kDrain ? "drain" : "failure";
}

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

RequestFlow::Rank RequestFlow::RankOf(const OpenChoice& choice) {
  return {choice.job().priority(), !choice.itinerary.resumed(), choice.request.id, choice.index};
}

OpenRequest* RequestFlow::Find(RequestId id) {
  const auto it = requests_.find(id);
  return it == requests_.end() ? nullptr : &it->second;
}

OpenChoice* RequestFlow::OfStream(StreamId stream) {
  const auto it = attempts_.find(stream);
  return it == attempts_.end() ? nullptr : it->second;
}

template <typename Predicate, typename Action>
void RequestFlow::ForAttempts(const Predicate& holds, const Action& act) {
  std::vector<StreamId> streams;
  for (const auto& [id, request] : requests_) {
    for (const auto& [index, choice] : request.choices) {
      if (choice.attempt && holds(*choice.attempt)) streams.push_back(choice.attempt->stream);
    }
  }
  for (const StreamId stream : streams) {
    if (OpenChoice* choice = OfStream(stream)) act(*choice);
  }
}

void RequestFlow::OnArrival(RequestId id, Instant now) {
  const int others = queued();
  OpenRequest& request = requests_.try_emplace(id, id, now).first->second;
  ++unprepared_;
  if (closed_) return Remove(request, absl::UnavailableError("the router is stopping"));
  if (others >= options_.max_queued_requests) {
    return Remove(request, absl::ResourceExhaustedError(absl::StrCat(
                               "the router's queue is full, with ", others, " requests")));
  }
  actions_.emplace_back(
      router_action::Tokenize{id, placer_.BlockSize(), context_ ? context_->max_model_len : 0});
}

void RequestFlow::OnPrepared(RequestId id, absl::StatusOr<PreparedRequest> prepared, Instant now) {
  OpenRequest* request = Find(id);
  if (request == nullptr || request->prepared) return;
  request->tokenize_seconds = SecondsBetween(request->arrival, now);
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
  metrics_.tokenize_seconds.Observe(request.tokenize_seconds);
  request.Begin(std::move(prepared));
  --unprepared_;
  unfinished_ += request.unfinished;
  OpenChoices(request);
  return absl::OkStatus();
}

void RequestFlow::NoteContext(Deadline now) {
  if (const int longest = placer_.MaxModelLen(); longest > 0) {
    context_ = {longest, placer_.SharedModelLen(), now};
  }
}

bool RequestFlow::OpenChoices(OpenRequest& request) {
  const size_t before = request.choices.size();
  const auto has_room = [&] {
    return request.choices.size() < kMaxOpenChoices && queued() < options_.max_queued_requests;
  };
  while (!request.ready.empty() && (request.choices.empty() || has_room())) {
    OpenChoice& choice = request.OpenNext(options_, tokenizer_);
    waiting_.emplace(RankOf(choice), &choice);
  }
  return request.choices.size() > before;
}

void RequestFlow::PlaceWaiting(Instant now) {
  Misses misses;
  // By rank and not by iterator, because a request that ends takes all its choices away.
  Rank rank;
  for (auto next = waiting_.begin(); next != waiting_.end(); next = waiting_.upper_bound(rank)) {
    rank = next->first;
    OpenChoice& choice = *next->second;
    Demand demand = choice.itinerary.NextDemand(choice.job());
    if (choice.request.bound()) demand.resume_on = choice.request.origin;
    std::optional<NoPlacement> miss = misses.Find(demand);
    if (!miss) {
      std::string job_id = choice.itinerary.NextJobId(choice.job());
      const PlacementResult result = placer_.Place(job_id, demand, choice.reply.prompt().keys);
      if (const auto* placement = std::get_if<Placement>(&result)) {
        Start(choice, std::move(job_id), *placement, now);
        continue;
      }
      miss = std::get<NoPlacement>(result);
      misses.Add(demand, *miss);
    }
    const Siblings siblings = {choice.request.attempts > 0, choice.request.begun};
    absl::Status may_wait = choice.itinerary.OnNoPlacement(*miss, siblings, now.steady);
    if (!may_wait.ok()) Remove(choice.request, std::move(may_wait));
  }
}

void RequestFlow::Start(OpenChoice& choice, std::string job_id, const Placement& placement,
                        Instant now) {
  OpenRequest& request = choice.request;
  wire::DecodeRequest message;
  wire::Job& job = *message.mutable_start()->mutable_job() = choice.job();
  job.MergeFrom(request.shared);
  job.set_id(job_id);
  job.set_resumed(choice.itinerary.resumed());
  job.set_age_seconds(SecondsBetween(request.arrival, now));
  job.set_unlike_numerics(placement.unlike_numerics);
  if (job.output().empty())
    choice.record.set_queue_seconds(job.age_seconds() - request.tokenize_seconds);
  const Peer& decode = *membership_.Find(placement.decode);
  RequestSummary::Attempt summary = {.job_id = std::move(job_id), .decode = decode.status->name()};
  if (placement.prefill) {
    const Peer& prefill = *membership_.Find(*placement.prefill);
    message.mutable_start()->set_prefill_address(prefill.address);
    summary.prefill = prefill.status->name();
  }
  if (choice.itinerary.attempts() == 0) metrics_.prompt_tokens.Increment(job.prompt_size());
  if (const std::optional<Setback> cause = choice.itinerary.OnPlaced(placement)) {
    (cause == Setback::kDrain ? metrics_.drain_migrations : metrics_.failure_migrations)
        .Increment();
  }

  const StreamId stream = next_stream_++;
  waiting_.erase(RankOf(choice));
  attempts_[stream] = &choice;
  if (!request.bound()) request.origin = placement.fingerprint;
  ++request.attempts;
  choice.attempt = {stream, std::move(summary), placement.decode, placement.fingerprint,
                    decode.system_fingerprint};
  actions_.emplace_back(router_action::OpenJob{stream, *decode.watch, request.id});
  actions_.emplace_back(router_action::WriteJob{stream, std::move(message)});
}

void RequestFlow::OnReply(StreamId stream, const wire::DecodeReply& reply, Instant now) {
  OpenChoice* choice = OfStream(stream);
  if (choice == nullptr) return;
  v1::GenerateResponse delta;
  const absl::Status valid = choice->AddTokens(reply, now, metrics_, delta);
  if (valid.ok() && reply.has_finish()) {
    if (Finish(*choice, reply.finish(), std::move(delta), now)) PlaceWaiting(now);
    return;
  }
  OpenChoice::Attempt& attempt = *choice->attempt;
  bool opened = false;
  if (!delta.token_ids().empty() && !std::exchange(attempt.has_tokens, true)) {
    ++streaming_;
    placer_.OnFirstToken(attempt.summary.job_id);
    choice->request.OnPromptComputed(*choice);
    opened = OpenChoices(choice->request);
  }
  if (!delta.token_ids().empty() || delta.has_echo()) Send(*choice, std::move(delta));
  if (!valid.ok()) return OnJobEnd(stream, valid, now);
  if (choice->reply.stopped() && !attempt.record_due) {
    attempt.record_due = now.steady + kRecordWait;
    wire::DecodeRequest stop;
    stop.mutable_stop();
    actions_.emplace_back(router_action::WriteJob{stream, std::move(stop)});
  }
  if (opened) PlaceWaiting(now);
}

void RequestFlow::OnJobEnd(StreamId stream, const absl::Status& status, Instant now) {
  OpenChoice* choice = OfStream(stream);
  if (choice == nullptr) return;
  const OpenChoice::Attempt& attempt = *choice->attempt;
  if (absl::IsInvalidArgument(status) && !choice->last_token) {
    EndAttempt(*choice, "refused");
    return Remove(choice->request, Annotate(status, "the decode node refused the request"));
  }
  Setback setback = Setback::kFailure;
  if (absl::IsResourceExhausted(status) && !attempt.has_tokens) {
    setback = Setback::kBusy;
  } else if (absl::IsAborted(status) || membership_.Find(attempt.node)->status->draining()) {
    setback = Setback::kDrain;
  }
  Interrupt(*choice, setback, status.ok() ? "it ended the reply early" : LoggableMessage(status),
            now);
  PlaceWaiting(now);
}

void RequestFlow::OnNodesChanged(const std::vector<Membership::Loss>& losses, Instant now) {
  NoteContext(now.steady);
  for (const Membership::Loss& loss : losses) {
    // The loss of a prefill node is for the decode node to make good.
    const Setback setback = loss.draining ? Setback::kDrain : Setback::kFailure;
    ForAttempts([&](const OpenChoice::Attempt& attempt) { return attempt.node == loss.node; },
                [&](OpenChoice& choice) { Interrupt(choice, setback, loss.reason, now); });
  }
  PlaceWaiting(now);
}

void RequestFlow::OnHangUp(RequestId id) {
  if (OpenRequest* request = Find(id)) Remove(*request, absl::CancelledError("the client is gone"));
}

void RequestFlow::OnTick(Instant now) {
  NoteContext(now.steady);
  const auto overdue = [now](const OpenChoice::Attempt& attempt) {
    return attempt.record_due && now.steady >= *attempt.record_due;
  };
  ForAttempts(overdue, [&](OpenChoice& choice) { Finish(choice, {}, {}, now); });
  PlaceWaiting(now);
}

void RequestFlow::EndAll(const absl::Status& status) {
  while (!requests_.empty()) Remove(requests_.begin()->second, status);
}

void RequestFlow::EndAttempt(OpenChoice& choice, std::string_view end) {
  OpenChoice::Attempt& attempt = *choice.attempt;
  actions_.emplace_back(router_action::CancelJob{attempt.stream});
  placer_.OnJobEnd(attempt.summary.job_id);
  attempts_.erase(attempt.stream);
  if (attempt.has_tokens) --streaming_;
  attempt.summary.end = end;
  choice.request.summary.Add(std::move(attempt.summary));
  --choice.request.attempts;
  choice.attempt.reset();
}

void RequestFlow::Send(const OpenChoice& choice, v1::GenerateResponse delta) {
  delta.set_request_id(choice.request.prepared->request_id);
  delta.set_index(choice.index);
  delta.set_system_fingerprint(choice.attempt->system_fingerprint);
  choice.request.begun = true;
  actions_.emplace_back(router_action::Respond{choice.request.id, std::move(delta)});
}

void RequestFlow::Interrupt(OpenChoice& choice, Setback setback, std::string_view reason,
                            Instant now) {
  // If the choice is whole, only the record is lost.
  wire::DecodeReply::Finish finish;
  finish.set_reason(choice.reply.Ending());
  if (finish.reason() != v1::FINISH_REASON_UNSPECIFIED) {
    Finish(choice, finish, {}, now);
    return;
  }
  absl::Status may_go_on =
      choice.itinerary.OnSetback(setback, choice.attempt->node, reason, now.steady);
  EndAttempt(choice, NameOf(setback));
  if (!may_go_on.ok()) {
    actions_.emplace_back(router_action::Notice{
        absl::StrCat("Giving up job ", choice.job().id(), ": ", may_go_on.message())});
    return Remove(choice.request, std::move(may_go_on));
  }
  waiting_.emplace(RankOf(choice), &choice);
}

bool RequestFlow::Finish(OpenChoice& choice, const wire::DecodeReply::Finish& finish,
                         v1::GenerateResponse delta, Instant now) {
  OpenRequest& request = choice.request;
  request.Conclude(choice, finish, now, metrics_, delta);
  --unfinished_;
  Send(choice, std::move(delta));
  EndAttempt(choice, RequestSummary::kFinished);
  const int index = choice.index;
  request.choices.erase(index);
  if (request.unfinished > 0) return OpenChoices(request);
  Remove(request, absl::OkStatus());
  return false;
}

void RequestFlow::Remove(OpenRequest& request, absl::Status status) {
  const RequestId id = request.id;
  for (auto& [index, choice] : request.choices) {
    if (choice.attempt) EndAttempt(choice, "cancelled");
    if (!request.summary.record) request.summary.record = RecordOf(choice);
    waiting_.erase(RankOf(choice));
  }
  if (!request.prepared) --unprepared_;
  unfinished_ -= request.unfinished;
  metrics_.Outcome(status.code()).Increment();
  (absl::IsCancelled(status) ? metrics_.vllm.ended_by_abort : metrics_.vllm.ended_by_error)
      .Increment(request.unfinished);
  actions_.emplace_back(router_action::End{id, std::move(status), std::move(request.summary)});
  requests_.erase(id);
}

}  // namespace baton
