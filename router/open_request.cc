#include "router/open_request.h"

#include <algorithm>
#include <utility>

#include "router/choice_meter.h"

namespace baton {

absl::Status OpenChoice::AddTokens(const wire::DecodeReply& message, Instant now,
                                   RouterMetrics& metrics, v1::GenerateResponse& delta) {
  const bool had_output = !job().output().empty();
  absl::Status status = reply.Add(message, delta);
  if (!had_output && !job().output().empty()) CountPrompt(*this, metrics);
  CountTokens(*this, delta.token_ids_size(), now, metrics);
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
  summary.reply_id = prepared->request_id;
  summary.choices = unfinished;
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
  v1::RequestMetrics& record = summary.record.emplace(RecordOf(choice, nodes));
  record.mutable_router()->set_finish_time(now.unix_seconds);
  record.mutable_router()->set_total_seconds(SecondsBetween(arrival, now));
  CountFinish(choice, delta.finish_reason(), record, metrics);
  if (prepared->return_metrics) *delta.mutable_metrics() = record;

  usage.set_completion_tokens(usage.completion_tokens() + choice.reply.completion_tokens());
  // The other choices of a prompt find in the cache what this very request computed.
  if (choice.index % prepared->n == 0) {
    const int prompt_tokens = choice.job().prompt_size();
    // A resumed attempt may find earlier output in the cache too.
    const int cached_tokens = std::min(
        nodes.has_prefill() ? nodes.prefill().cached_tokens() : nodes.decode().cached_tokens(),
        prompt_tokens);
    usage.set_prompt_tokens(usage.prompt_tokens() + prompt_tokens);
    usage.set_cached_tokens(usage.cached_tokens() + cached_tokens);
    metrics.vllm.cache_queries.Increment(prompt_tokens);
    metrics.vllm.cache_hits.Increment(cached_tokens);
  }
  --unfinished;
  if (unfinished > 0) return;
  *delta.mutable_usage() = usage;
  metrics.request_seconds.Observe(SecondsBetween(arrival, now));
}

}  // namespace baton
