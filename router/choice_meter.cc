#include "router/choice_meter.h"

#include <algorithm>
#include <utility>

#include "router/open_request.h"

namespace baton {
namespace {

// Divides the time to the first token, and `decode_seconds` follow.
void CountPhases(const v1::RequestMetrics& record, double decode_seconds, RouterMetrics& metrics) {
  const v1::RouterMetrics& router = record.router();
  const double waits =
      router.queue_seconds() + record.decode().queue_seconds() + record.prefill().queue_seconds();
  const double after_tokenizing = router.first_token_seconds() - router.tokenize_seconds();
  // The waits are from other clocks. In this order, a peer's NaN does no harm.
  const double queue = std::min(after_tokenizing, std::max(0.0, waits));
  const double prefill = after_tokenizing - queue;
  metrics.tokenize_phase.Observe(router.tokenize_seconds());
  metrics.queue_phase.Observe(queue);
  metrics.prefill_phase.Observe(prefill);
  metrics.transfer_phase.Observe(std::max(0.0, record.transfer().seconds()));
  metrics.decoder_start_phase.Observe(std::max(0.0, record.decode().kv_wait_seconds()));
  metrics.vllm.queue_seconds.Observe(queue);
  metrics.vllm.prefill_seconds.Observe(prefill);
  metrics.vllm.inference_seconds.Observe(prefill + decode_seconds);
}

}  // namespace

void CountPrompt(OpenChoice& choice, RouterMetrics& metrics) {
  // Once for all its choices, as in the client's usage.
  if (choice.index % choice.request.prepared->n != 0) return;
  choice.request.summary.prompt_tokens += choice.job().prompt_size();
  metrics.vllm.prompt_tokens.Increment(choice.job().prompt_size());
}

void CountTokens(OpenChoice& choice, int count, Instant now, RouterMetrics& metrics) {
  if (count == 0) return;
  v1::RouterMetrics& record = choice.record;
  if (choice.last_token) {
    const double gap_seconds = SecondsBetween(*choice.last_token, now);
    record.set_longest_gap_seconds(std::max(record.longest_gap_seconds(), gap_seconds));
    metrics.token_gap_seconds.Observe(gap_seconds);
    metrics.vllm.token_gap_seconds.Observe(gap_seconds);
  } else {
    record.set_first_token_time(now.unix_seconds);
    record.set_first_token_seconds(SecondsBetween(choice.request.arrival, now));
    metrics.vllm.first_token_seconds.Observe(record.first_token_seconds());
    if (!std::exchange(choice.request.has_tokens, true)) {
      metrics.first_token_seconds.Observe(record.first_token_seconds());
    }
  }
  for (int i = 1; i < count; ++i) metrics.token_gap_seconds.Observe(0);
  choice.last_token = now;
  choice.request.summary.completion_tokens += count;
  metrics.generated_tokens.Increment(count);
  metrics.vllm.generation_tokens.Increment(count);
}

v1::RequestMetrics RecordOf(const OpenChoice& choice, v1::RequestMetrics nodes) {
  v1::RouterMetrics& router = *nodes.mutable_router() = choice.record;
  router.set_arrival_time(choice.request.arrival.unix_seconds);
  router.set_tokenize_seconds(choice.request.tokenize_seconds);
  nodes.set_seed(choice.job().sampling().seed());
  nodes.set_migrations(choice.itinerary.migrations());
  nodes.set_unlike_numerics(choice.itinerary.unlike_numerics());
  return nodes;
}

void CountFinish(const OpenChoice& choice, v1::FinishReason reason,
                 const v1::RequestMetrics& record, RouterMetrics& metrics) {
  VllmMetrics& vllm = metrics.vllm;
  const int tokens = choice.reply.completion_tokens();
  (reason == v1::FINISH_REASON_LENGTH ? vllm.ended_by_length : vllm.ended_by_stop).Increment();
  vllm.total_seconds.Observe(record.router().total_seconds());
  vllm.prompt_length.Observe(choice.job().prompt_size());
  vllm.output_length.Observe(tokens);
  vllm.preemptions.Increment(record.decode().preemptions());
  vllm.drafts.Increment(record.speculation().drafts());
  vllm.draft_tokens.Increment(record.speculation().draft_tokens());
  vllm.accepted_tokens.Increment(record.speculation().accepted_tokens());
  vllm.CountAccepted(record.speculation().accepted_by_position());
  if (!choice.last_token) return;
  const double decode_seconds = SecondsBetween(choice.request.arrival, *choice.last_token) -
                                record.router().first_token_seconds();
  vllm.decode_seconds.Observe(decode_seconds);
  if (tokens > 1) vllm.mean_gap_seconds.Observe(decode_seconds / (tokens - 1));
  // After a migration, the nodes' parts need not be those of the first token.
  if (record.has_decode() && record.migrations() == 0) CountPhases(record, decode_seconds, metrics);
}

}  // namespace baton
