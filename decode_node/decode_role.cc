#include "decode_node/decode_role.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "metrics/request_log.h"

namespace baton {
namespace {

// The share of the latest handoff in the running mean.
constexpr double kLatestShare = 0.125;

Fallback KindOfCallEnd(const absl::Status& status) {
  if (absl::IsResourceExhausted(status)) return Fallback::kFull;
  return absl::IsAborted(status) ? Fallback::kDraining : Fallback::kCallFailed;
}

}  // namespace

DecodeRole::DecodeRole(RoleContext node, int stream_interval, int draft_tokens)
    : node_(std::move(node)), stream_interval_(stream_interval), series_(node_.registry) {
  series_.AddPositions(draft_tokens);
}

void DecodeRole::OnRequest(StreamId id, wire::DecodeRequest message, Instant now) {
  const bool started = requests_.contains(id);
  if (!started && message.has_start()) {
    Start(id, std::move(*message.mutable_start()), now);
  } else if (started && message.has_stop()) {
    Conclude(id, {}, v1::FINISH_REASON_STOP, now);
  } else {
    End(id, absl::InvalidArgumentError("a stream takes one start and then at most one stop"));
  }
}

void DecodeRole::OnHangUp(StreamId id) {
  if (requests_.contains(id)) End(id, absl::CancelledError());
}

int DecodeRole::EndAll(const absl::Status& status) {
  const int count = static_cast<int>(requests_.size());
  while (!requests_.empty()) End(requests_.begin()->first, status);
  return count;
}

void DecodeRole::OnWatch(const wire::WatchRequest& request) {
  for (const std::string& address : request.prefill_addresses()) {
    node_.scheduler.FavourStreams();
    actions_.emplace_back(MeetPrefill{address});
  }
}

void DecodeRole::Describe(wire::NodeStatus& status, Deadline now) const {
  status.mutable_costs()->set_handoff_seconds(handoff_seconds_.value_or(0));
  for (std::string& address : backoff_.Unreachable(now)) {
    status.add_unreachable_prefill(std::move(address));
  }
}

void DecodeRole::OnLinkChanged(const std::string& address, const absl::Status& status,
                               Instant now) {
  backoff_.OnLinkChanged(address, status.ok(), now.steady);
}

void DecodeRole::OnLinked(StreamId id, LinkEpoch link, Instant now) {
  const Request* request = FindLiveHandoff(id);
  if (request == nullptr) return;
  wire::PrefillRequest message;
  wire::Job& job = *message.mutable_job() = request->start.job();
  job.set_age_seconds(job.age_seconds() + SecondsBetween(request->summary.received, now));
  if (!job.unlike_numerics()) message.set_numerics(node_.numerics);
  job.clear_unlike_numerics();  // What the prefill node caches is all its own.
  message.set_link_epoch(link);
  message.set_transfer_id(id);
  message.set_first_block(request->handoff->first_block);
  actions_.emplace_back(CallPrefill{id, request->start.prefill_address(), std::move(message)});
}

void DecodeRole::OnPrefillReply(StreamId id, const wire::PrefillReply& reply, Instant now) {
  Request* request = FindLiveHandoff(id);
  if (request == nullptr || request->handoff->has_token) return;
  const absl::Status taken = reply.prompt_tokens().empty() ? TakeToken(id, *request, reply, now)
                                                           : TakeScores(id, *request, reply);
  if (!taken.ok()) {
    return FailHandoff(id, *request, Fallback::kBadReply,
                       absl::StrCat("bad reply: ", taken.message()), now);
  }
  AdvanceHandoff(id, *request, now);
}

absl::Status DecodeRole::TakeScores(StreamId id, const Request& request,
                                    const wire::PrefillReply& reply) {
  ASSIGN_OR_RETURN(const std::vector<Sample> scores,
                   ToScores(reply.prompt_tokens(), request.start.job(), node_.vocab_size));
  node_.scheduler.AddScores(id, scores);
  return absl::OkStatus();
}

absl::Status DecodeRole::TakeToken(StreamId id, Request& request, const wire::PrefillReply& reply,
                                   Instant now) {
  const wire::Job& job = request.start.job();
  if (Unscored(job) > 0) return absl::InvalidArgumentError("the prompt's scores are missing");
  ASSIGN_OR_RETURN(const Sample sample, ToSample(reply.token(), JobLength(job), node_.vocab_size));
  request.handoff->has_token = true;
  request.handoff->deadline = now.steady + kRemainderTimeout;
  request.handoff->prefill_seconds =
      reply.metrics().queue_seconds() + reply.metrics().compute_seconds();
  request.record.StampFirstToken(reply.metrics(), now);
  node_.scheduler.Append(id, sample, ToDraft(reply, node_.vocab_size));
  return absl::OkStatus();
}

void DecodeRole::OnPrefillEnd(StreamId id, const absl::Status& status, Instant now) {
  Request* request = FindLiveHandoff(id);
  if (request == nullptr || (status.ok() && request->handoff->has_token)) return;
  JudgePeer(*request, status, now);
  const std::string_view cause = status.ok() ? "it sent no token" : LoggableMessage(status);
  FailHandoff(id, *request, KindOfCallEnd(status), absl::StrCat("the prefill call failed: ", cause),
              now);
}

void DecodeRole::OnKvDone(StreamId id, const TransferResult& result, Instant now) {
  if (transfers_.erase(id) == 0) return;
  node_.metrics.transferring_requests.Set(transfers_.size());
  const auto it = requests_.find(id);
  if (it == requests_.end() || !it->second.handoff) return;
  Request& request = it->second;
  if (!result.status.ok()) {
    JudgePeer(request, result.status, now);
    return FailHandoff(id, request, Fallback::kTransferFailed,
                       absl::StrCat("the transfer failed: ", result.status.message()), now);
  }
  if (result.draft_kv_missing) {
    series_.missing_draft_kv.Increment();
    LOG_FIRST_N(WARNING, 1) << "a prefill node has no draft network or another one, so this node's "
                               "drafts do not see the prompts from there, and fewer are accepted";
  }
  request.handoff->has_kv = true;
  request.handoff->deadline = now.steady + kRemainderTimeout;
  request.record.StampTransfer(result);
  AdvanceHandoff(id, request, now);
}

void DecodeRole::OnEngineEvent(const EngineEvent& event, Instant now) {
  std::visit(
      [&](const auto& e) {
        if (const auto it = requests_.find(e.id); it != requests_.end()) Handle(e, it->second, now);
      },
      event);
}

void DecodeRole::OnTick(Instant now) {
  for (auto& [id, request] : requests_) {
    if (request.handoff && now.steady >= request.handoff->deadline) {
      const absl::Status late =
          absl::DeadlineExceededError("the prefill node did not deliver in time");
      JudgePeer(request, late, now);
      FailHandoff(id, request, Fallback::kTimeout, std::string(late.message()), now);
    }
  }
  backoff_.Prune(now.steady);
  series_.unreachable_prefill.Set(backoff_.Unreachable(now.steady).size());
}

void DecodeRole::Start(StreamId id, wire::DecodeRequest::Start start, Instant now) {
  const bool wants_handoff = !start.prefill_address().empty();
  JobSummary summary(start.job(), now);
  absl::Status added = node_.intake.Add(
      id, start.job(), wants_handoff ? KvFlow::kIncoming : KvFlow::kLocal, now.steady);
  if (!added.ok()) {
    actions_.emplace_back(EndStream{id, std::move(added), std::move(summary)});
    return;
  }
  if (wants_handoff) node_.scheduler.FavourStreams();
  requests_.emplace(id, Request{.start = std::move(start),
                                .summary = std::move(summary),
                                .record = {node_.node_name, now, node_.metrics, series_},
                                .wants_handoff = wants_handoff});
}

void DecodeRole::Handle(const Admitted& event, Request& request, Instant now) {
  request.record.StampAdmitted(event.cached_tokens, now);
  node_.metrics.looked_up_tokens.Increment(JobLength(request.start.job()) +
                                           request.summary.completion_tokens);
  if (!std::exchange(request.wants_handoff, false)) return;
  series_.handoffs.Increment();
  if (const std::string& address = request.start.prefill_address();
      backoff_.IsUnreachable(address, now.steady)) {
    node_.scheduler.Activate(event.id, 0);
    request.record.StampFallback(Fallback::kUnreachable,
                                 absl::StrCat("the prefill node ", address, " was out of reach"));
    actions_.emplace_back(MeetPrefill{address});
    return;
  }
  const int first_block = event.blocks->num_cached();
  request.handoff =
      Handoff{.first_block = first_block, .deadline = now.steady + kPrefillTimeout, .began = now};
  transfers_.emplace(event.id, event.blocks);
  node_.metrics.transferring_requests.Set(transfers_.size());
  const std::vector<BlockId>& blocks = event.blocks->blocks();
  actions_.emplace_back(ExpectKv{
      event.id, request.start.prefill_address(), {blocks.begin() + first_block, blocks.end()}});
}

void DecodeRole::Handle(const Scored& event, Request& request, Instant /*now*/) {
  wire::DecodeReply reply;
  *reply.mutable_prompt_tokens() = ToWire(event);
  request.start.mutable_job()->set_scored_tokens(reply.prompt_tokens().rbegin()->position());
  actions_.emplace_back(Reply{event.id, std::move(reply)});
}

void DecodeRole::Handle(const Verified& event, Request& request, Instant /*now*/) {
  request.record.StampDraft(event.drafted, event.accepted);
}

void DecodeRole::Handle(const Produced& event, Request& request, Instant now) {
  // A node that computes the prompt itself starts decoding with the first token of its own.
  if (!request.handoff) request.record.StampDecoderStart(now);
  ++request.summary.completion_tokens;
  *request.unsent.add_tokens() = ToWire(event);
  const int index = event.position - JobLength(request.start.job());
  if (event.finish == Finish::kNone && index % stream_interval_ != 0) return;
  wire::DecodeReply reply = std::exchange(request.unsent, {});
  if (event.finish == Finish::kNone) {
    actions_.emplace_back(Reply{event.id, std::move(reply)});
    return;
  }
  const bool stopped = event.finish == Finish::kStop;
  Conclude(event.id, std::move(reply), stopped ? v1::FINISH_REASON_STOP : v1::FINISH_REASON_LENGTH,
           now);
}

void DecodeRole::Handle(const Preempted& event, Request& request, Instant /*now*/) {
  request.record.StampPreemption();
  if (!request.handoff) return;
  // The sequence will get other blocks, so it need not wait for the fence of these.
  request.record.StampFallback(Fallback::kPreempted, "its reservation was preempted");
  request.handoff.reset();
  actions_.emplace_back(CancelHandoff{event.id});
}

DecodeRole::Request* DecodeRole::FindLiveHandoff(StreamId id) {
  const auto it = requests_.find(id);
  if (it == requests_.end()) return nullptr;
  const std::optional<Handoff>& handoff = it->second.handoff;
  return handoff && handoff->failure.empty() ? &it->second : nullptr;
}

void DecodeRole::FailHandoff(StreamId id, Request& request, Fallback kind, std::string reason,
                             Instant now) {
  if (request.handoff->failure.empty()) {
    request.handoff->failure = std::move(reason);
    request.handoff->failure_kind = kind;
    actions_.emplace_back(CancelHandoff{id});
  }
  AdvanceHandoff(id, request, now);
}

// A node that is full or draining has answered, and the routers hear of that from the node itself.
void DecodeRole::JudgePeer(const Request& request, const absl::Status& error, Instant now) {
  const bool is_first = request.handoff->failure.empty();
  if (is_first && (absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error))) {
    backoff_.OnHandoffFailed(request.start.prefill_address(), now.steady);
  }
}

void DecodeRole::ObserveCompletion(const Request& request, Instant now) {
  backoff_.OnHandoffCompleted(request.start.prefill_address());
  const double whole = SecondsBetween(request.handoff->began, now);
  // In this order, a peer's NaN or negative time does no harm.
  const double seconds = std::min(whole, std::max(0.0, whole - request.handoff->prefill_seconds));
  const double mean = handoff_seconds_.value_or(seconds);
  handoff_seconds_ = mean + kLatestShare * (seconds - mean);
}

void DecodeRole::AdvanceHandoff(StreamId id, Request& request, Instant now) {
  const Handoff& handoff = *request.handoff;
  const bool complete = handoff.has_kv && handoff.has_token;
  if (transfers_.contains(id) || (!complete && handoff.failure.empty())) return;
  const int length = JobLength(request.start.job());
  if (complete) {
    node_.scheduler.Activate(id, length);
    request.record.StampDecoderStart(now);
    ObserveCompletion(request, now);
  } else {
    node_.scheduler.Activate(id, handoff.has_kv ? length : 0);
    request.record.StampFallback(handoff.failure_kind, handoff.failure);
    LOG_EVERY_N_SEC(WARNING, 5) << "computing a prompt here, because " << handoff.failure;
  }
  request.handoff.reset();
  actions_.emplace_back(CancelHandoff{id});
}

void DecodeRole::Conclude(StreamId id, wire::DecodeReply reply, v1::FinishReason reason,
                          Instant now) {
  reply.mutable_finish()->set_reason(reason);
  *reply.mutable_finish()->mutable_metrics() = requests_.at(id).record.Finish(now);
  actions_.emplace_back(Reply{id, std::move(reply)});
  End(id, absl::OkStatus());
}

void DecodeRole::End(StreamId id, absl::Status status) {
  if (FindLiveHandoff(id) != nullptr) actions_.emplace_back(CancelHandoff{id});
  EndStream end = {id, std::move(status)};
  if (auto entry = requests_.extract(id)) {
    end.job = std::move(entry.mapped().summary);
    end.job->record = entry.mapped().record.so_far();
  }
  node_.intake.Remove(id);
  actions_.emplace_back(std::move(end));
}

}  // namespace baton
