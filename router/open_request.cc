#include "router/open_request.h"

#include <algorithm>

namespace baton {
namespace {

void CountToken(OpenRequest& request, Instant now, RouterMetrics& metrics) {
  v1::RouterMetrics& record = request.record;
  if (request.last_token) {
    const double gap_seconds = SecondsBetween(*request.last_token, now);
    record.set_longest_gap_seconds(std::max(record.longest_gap_seconds(), gap_seconds));
    metrics.token_gap_seconds.Observe(gap_seconds);
  } else {
    record.set_first_token_time(now.unix_seconds);
    record.set_first_token_seconds(SecondsBetween(request.arrival, now));
    metrics.first_token_seconds.Observe(record.first_token_seconds());
  }
  request.last_token = now;
  request.itinerary.OnToken(request.attempt->fingerprint);
  metrics.generated_tokens.Increment();
}

}  // namespace

absl::Status OpenRequest::AddTokens(const wire::DecodeReply& message, Instant now,
                                    RouterMetrics& metrics, v1::GenerateResponse& delta) {
  absl::Status status;
  for (const wire::Token& token : message.tokens()) {
    status = reply->Add(token, delta);
    if (!status.ok()) break;
  }
  for (int i = 0; i < delta.token_ids_size(); ++i) CountToken(*this, now, metrics);
  return status;
}

void OpenRequest::Conclude(const wire::DecodeReply::Finish& finish, Instant now,
                           RouterMetrics& metrics, v1::GenerateResponse& delta) {
  reply->Flush(delta);
  const bool cut_short = finish.reason() == v1::FINISH_REASON_LENGTH && !reply->stopped();
  delta.set_finish_reason(cut_short ? v1::FINISH_REASON_LENGTH : v1::FINISH_REASON_STOP);

  const v1::RequestMetrics& nodes = finish.metrics();
  const int cached_tokens =
      nodes.has_prefill() ? nodes.prefill().cached_tokens() : nodes.decode().cached_tokens();
  v1::Usage& usage = *delta.mutable_usage();
  usage.set_prompt_tokens(job().prompt_size());
  usage.set_completion_tokens(job().output_size());
  // A resumed attempt may find earlier output in the cache too.
  usage.set_cached_tokens(std::min(cached_tokens, job().prompt_size()));

  record.set_finish_time(now.unix_seconds);
  record.set_total_seconds(SecondsBetween(arrival, now));
  metrics.request_seconds.Observe(record.total_seconds());
  if (!reply->request().return_metrics) return;
  v1::RequestMetrics& whole = *delta.mutable_metrics() = nodes;
  *whole.mutable_router() = record;
  whole.set_seed(job().sampling().seed());
  whole.set_migrations(itinerary.migrations());
  whole.set_unlike_numerics(itinerary.unlike_numerics());
}

}  // namespace baton
