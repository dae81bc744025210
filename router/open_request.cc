#include "router/open_request.h"

#include <algorithm>
#include <utility>

namespace baton {
namespace {

void CountToken(OpenChoice& choice, Instant now, RouterMetrics& metrics) {
  v1::RouterMetrics& record = choice.record;
  if (choice.last_token) {
    const double gap_seconds = SecondsBetween(*choice.last_token, now);
    record.set_longest_gap_seconds(std::max(record.longest_gap_seconds(), gap_seconds));
    metrics.token_gap_seconds.Observe(gap_seconds);
  } else {
    record.set_first_token_time(now.unix_seconds);
    record.set_first_token_seconds(SecondsBetween(choice.request.arrival, now));
    if (!std::exchange(choice.request.has_tokens, true)) {
      metrics.first_token_seconds.Observe(record.first_token_seconds());
    }
  }
  choice.last_token = now;
  metrics.generated_tokens.Increment();
}

v1::RequestMetrics RecordOf(const OpenChoice& choice, v1::RequestMetrics nodes, Instant now) {
  const OpenRequest& request = choice.request;
  v1::RouterMetrics& router = *nodes.mutable_router() = choice.record;
  router.set_arrival_time(request.arrival.unix_seconds);
  router.set_tokenize_seconds(request.tokenize_seconds);
  router.set_finish_time(now.unix_seconds);
  router.set_total_seconds(SecondsBetween(request.arrival, now));
  nodes.set_seed(choice.job().sampling().seed());
  nodes.set_migrations(choice.itinerary.migrations());
  nodes.set_unlike_numerics(choice.itinerary.unlike_numerics());
  return nodes;
}

}  // namespace

absl::Status OpenChoice::AddTokens(const wire::DecodeReply& message, Instant now,
                                   RouterMetrics& metrics, v1::GenerateResponse& delta) {
  absl::Status status = reply.Add(message, delta);
  for (int i = 0; i < delta.token_ids_size(); ++i) CountToken(*this, now, metrics);
  if (!delta.token_ids().empty() || delta.has_echo()) {
    itinerary.OnToken(attempt->fingerprint, request.origin);
  }
  return status;
}

void OpenRequest::Begin(PreparedRequest request) {
  prepared = std::move(request);
  wire::Job& job = prepared->job;
  shared.mutable_grammar()->swap(*job.mutable_grammar());
  shared.mutable_sampling()->mutable_logit_bias()->swap(
      *job.mutable_sampling()->mutable_logit_bias());
  stop_strings.emplace(prepared->stop, prepared->include_stop);
  unfinished = prepared->prompts.size() * prepared->n;
  for (int index = 0; index < unfinished; index += prepared->n) ready.push_back(index);
}

void OpenRequest::OnPromptComputed(OpenChoice& choice) {
  if (choice.index % prepared->n != 0 || std::exchange(choice.prompt_computed, true)) return;
  // Ahead of later prompts, which might push this one out of the cache.
  for (int i = prepared->n - 1; i > 0; --i) ready.push_front(choice.index + i);
}

OpenChoice& OpenRequest::OpenNext(const RoutingOptions& options, const Tokenizer& tokenizer) {
  const int index = ready.front();
  ready.pop_front();
  OpenChoice choice = {*this, index, Itinerary(options),
                       ReplyBuilder(*prepared, index, tokenizer, *stop_strings)};
  return choices.emplace(index, std::move(choice)).first->second;
}

void OpenRequest::Conclude(OpenChoice& choice, const wire::DecodeReply::Finish& finish, Instant now,
                           RouterMetrics& metrics, v1::GenerateResponse& delta) {
  OnPromptComputed(choice);
  choice.reply.Finish(finish.reason(), delta);
  const v1::RequestMetrics& nodes = finish.metrics();
  if (prepared->return_metrics) *delta.mutable_metrics() = RecordOf(choice, nodes, now);

  usage.set_completion_tokens(usage.completion_tokens() + choice.reply.completion_tokens());
  // The other choices of a prompt find in the cache what this very request computed.
  if (choice.index % prepared->n == 0) {
    const int prompt_tokens = choice.job().prompt_size();
    const int cached_tokens =
        nodes.has_prefill() ? nodes.prefill().cached_tokens() : nodes.decode().cached_tokens();
    usage.set_prompt_tokens(usage.prompt_tokens() + prompt_tokens);
    // A resumed attempt may find earlier output in the cache too.
    usage.set_cached_tokens(usage.cached_tokens() + std::min(cached_tokens, prompt_tokens));
  }
  --unfinished;
  if (unfinished > 0) return;
  *delta.mutable_usage() = usage;
  metrics.request_seconds.Observe(SecondsBetween(arrival, now));
}

}  // namespace baton
