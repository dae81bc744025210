#include "prefill_node/prefill_role.h"

namespace baton {

PrefillRole::PrefillRole(RoleContext node) : node_(std::move(node)), series_(node_.registry) {}

void PrefillRole::OnRequest(StreamId id, wire::PrefillRequest message, Instant now) {
  if (requests_.contains(id)) return;
  wire::Job& job = *message.mutable_job();
  const int length = JobLength(job);
  const int first_block = message.first_block();
  JobSummary summary(job, now);
  const auto refuse = [&](absl::Status why) {
    actions_.emplace_back(EndStream{id, std::move(why), std::move(summary)});
  };
  if (first_block < 0 || first_block > (length - 1) / node_.scheduler.options().block_size) {
    return refuse(absl::InvalidArgumentError("first_block is out of range"));
  }
  if (message.has_numerics() && message.numerics() != node_.numerics) {
    return refuse(absl::FailedPreconditionError("the job was meant for other numerics"));
  }
  // Whether the token ends the reply is for the decode node to say.
  job.set_max_tokens(job.output_size() + 1);
  absl::Status added = node_.intake.Add(id, job, KvFlow::kOutgoing, now.steady);
  if (!added.ok()) return refuse(std::move(added));
  v1::PrefillMetrics& record = *summary.record.mutable_prefill();
  record.set_node(node_.node_name);
  record.set_receive_time(now.unix_seconds);
  requests_.emplace(id, Request{.link = message.link_epoch(),
                                .peer_id = message.transfer_id(),
                                .first_block = first_block,
                                .length = length,
                                .summary = std::move(summary)});
}

void PrefillRole::OnHangUp(StreamId id) {
  if (requests_.contains(id)) End(id, absl::CancelledError());
}

int PrefillRole::EndAll(const absl::Status& status) {
  const int count = static_cast<int>(requests_.size());
  while (!requests_.empty()) End(requests_.begin()->first, status);
  return count;
}

void PrefillRole::OnEngineEvent(const EngineEvent& event, Instant now) {
  std::visit(
      [&](const auto& e) {
        if (const auto it = requests_.find(e.id); it != requests_.end()) Handle(e, it->second, now);
      },
      event);
}

void PrefillRole::OnKvDone(StreamId id, const TransferResult& result) {
  if (transfers_.erase(id) == 0) return;
  node_.metrics.transferring_requests.Set(transfers_.size());
  const auto it = requests_.find(id);
  if (it == requests_.end()) return;
  it->second.sent = true;
  if (!result.status.ok() || it->second.answered()) End(id, result.status);
}

void PrefillRole::Handle(const Admitted& event, Request& request, Instant now) {
  request.started = now;
  v1::PrefillMetrics& record = *request.summary.record.mutable_prefill();
  record.set_start_time(now.unix_seconds);
  record.set_cached_tokens(event.cached_tokens);
  record.set_queue_seconds(SecondsBetween(request.summary.received, now));
  node_.metrics.queue_seconds.Observe(record.queue_seconds());
  node_.metrics.looked_up_tokens.Increment(request.length);
  transfers_.emplace(event.id, event.blocks);
  node_.metrics.transferring_requests.Set(transfers_.size());
  // The lease may have grown by a block for a draft.
  const int block_size = node_.scheduler.options().block_size;
  const auto first = event.blocks->blocks().begin();
  const auto end = first + (request.length + block_size - 1) / block_size;
  actions_.emplace_back(
      BeginKv{event.id, request.link, request.peer_id, {first + request.first_block, end}});
  Handle(LayersComputed{event.id, event.cached_tokens, node_.num_layers}, request, now);
}

void PrefillRole::Handle(const LayersComputed& event, Request& request, Instant /*now*/) {
  // The next chunk still writes to a partly filled block, unless the prompt ends in it.
  const int block_size = node_.scheduler.options().block_size;
  const int round_up = event.tokens == request.length ? block_size - 1 : 0;
  const int blocks = (event.tokens + round_up) / block_size - request.first_block;
  if (blocks > 0) actions_.emplace_back(MarkKvReady{event.id, blocks, event.layers});
}

void PrefillRole::Handle(const Scored& event, Request& /*request*/, Instant /*now*/) {
  wire::PrefillReply reply;
  *reply.mutable_prompt_tokens() = ToWire(event);
  actions_.emplace_back(Reply{event.id, std::move(reply)});
}

void PrefillRole::Handle(const Produced& event, Request& request, Instant now) {
  wire::PrefillReply reply;
  *reply.mutable_token() = ToWire(event);
  reply.mutable_draft()->Assign(event.guess.begin(), event.guess.end());
  v1::PrefillMetrics& record = *request.summary.record.mutable_prefill();
  record.set_first_token_time(now.unix_seconds);
  record.set_compute_seconds(SecondsBetween(request.started, now));
  series_.compute_seconds.Observe(record.compute_seconds());
  *reply.mutable_metrics() = record;
  actions_.emplace_back(Reply{event.id, std::move(reply)});
  request.summary.completion_tokens = 1;
  if (request.sent) End(event.id, absl::OkStatus());
}

void PrefillRole::End(StreamId id, absl::Status status) {
  EndStream end = {id, std::move(status)};
  if (auto entry = requests_.extract(id)) end.job = std::move(entry.mapped().summary);
  node_.intake.Remove(id);
  if (transfers_.contains(id)) actions_.emplace_back(CancelKv{id});
  actions_.emplace_back(std::move(end));
}

}  // namespace baton
