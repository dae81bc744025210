#include "metrics/node_metrics.h"

#include <string>

namespace baton {
namespace {

prometheus::Gauge& Blocks(MetricRegistry& registry, const std::string& state) {
  return registry.Gauge("baton_kv_blocks", "KV blocks by state. They add up to the pool.",
                        {{"state", state}});
}

prometheus::Gauge& Requests(MetricRegistry& registry, const std::string& state) {
  return registry.Gauge(
      "baton_node_requests",
      "Requests without blocks (waiting), with blocks (running), and in a handoff.",
      {{"state", state}});
}

prometheus::Counter& Refused(MetricRegistry& registry, const std::string& reason) {
  return registry.Counter("baton_node_refused_requests_total", "Requests that were not accepted.",
                          {{"reason", reason}});
}

prometheus::Counter& Cut(MetricRegistry& registry, const std::string& reason) {
  return registry.Counter("baton_node_cut_calls_total",
                          "Calls that the node ended because of their caller.",
                          {{"reason", reason}});
}

}  // namespace

NodeMetrics::NodeMetrics(MetricRegistry& registry)
    : free_blocks(Blocks(registry, "free")),
      cached_blocks(Blocks(registry, "cached")),
      held_blocks(Blocks(registry, "held")),
      kv_usage(registry.Gauge("baton_kv_usage_ratio", "The share of the KV blocks that is held.")),
      waiting_requests(Requests(registry, "waiting")),
      running_requests(Requests(registry, "running")),
      transferring_requests(Requests(registry, "transferring")),
      queued_prompt_tokens(registry.Gauge("baton_queued_prompt_tokens",
                                          "Prompt tokens that this node has yet to compute.")),
      computed_tokens(
          registry.Counter("baton_computed_tokens_total", "Tokens that went through the model.")),
      computed_prompt_tokens(registry.Counter("baton_computed_prompt_tokens_total",
                                              "Prompt tokens that went through the model.")),
      looked_up_tokens(registry.Counter("baton_prefix_cache_query_tokens_total",
                                        "Tokens whose KV was looked for in the prefix cache.")),
      cached_tokens(registry.Counter("baton_prefix_cache_hit_tokens_total",
                                     "Tokens whose KV was found in the prefix cache.")),
      sampled_tokens(registry.Counter("baton_sampled_tokens_total", "Tokens sampled here.")),
      preemptions(registry.Counter("baton_preemptions_total",
                                   "Times that a sequence had to give up its blocks.")),
      queue_seconds(
          registry.Latency("baton_queue_seconds", "From a request's arrival to its first blocks.")),
      busy_seconds(registry.Counter("baton_engine_busy_seconds_total",
                                    "The time during which a model step ran.")),
      step_seconds(registry.Latency("baton_step_seconds", "The time of one model step.")),
      step_sequences(registry.Histogram("baton_step_sequences", "Sequences in one model step.",
                                        {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024})),
      refused_invalid(Refused(registry, "invalid")),
      refused_closed(Refused(registry, "closed")),
      refused_full(Refused(registry, "full")),
      cut_silent(Cut(registry, "silent")),
      cut_idle(Cut(registry, "idle")),
      cut_unread(Cut(registry, "unread")),
      handed_back(registry.Counter("baton_node_handed_back_requests_total",
                                   "Requests that a drain ended, to go on elsewhere.")),
      routers(registry.Gauge("baton_node_routers", "Routers that watch this node.")),
      draining(registry.Gauge("baton_node_draining", "1 once the node is about to exit.")),
      stalled(registry.Gauge("baton_node_stalled",
                             "1 while the engine has work and makes no progress.")),
      registry_(registry) {
  // A series that appears with its first value would hide that value from rate().
  for (const std::string_view transport : {"grpc", "ipc", "nccl"}) TransferBytes(transport);
}

void NodeMetrics::CountTransfer(std::string_view transport, int64_t bytes) {
  TransferBytes(transport).Increment(static_cast<double>(bytes));
}

void NodeMetrics::SetSpeculativeConfig(std::string_view method, int tokens, int model_steps) {
  registry_
      .Gauge("baton_speculative_config_info", "The speculative config as this node resolved it.",
             {{"method", std::string(method)},
              {"num_speculative_tokens", std::to_string(tokens)},
              {"num_model_steps", std::to_string(model_steps)}})
      .Set(1);
}

prometheus::Counter& NodeMetrics::TransferBytes(std::string_view transport) {
  return registry_.Counter("baton_kv_transfer_bytes_total",
                           "KV bytes sent by a prefill node, or received by a decode node.",
                           {{"transport", std::string(transport)}});
}

PrefillSeries::PrefillSeries(MetricRegistry& registry)
    : compute_seconds(registry.Latency("baton_prefill_seconds",
                                       "From a prompt's first step to its first token.")) {}

DecodeSeries::DecodeSeries(MetricRegistry& registry)
    : decoder_start_time(registry.Gauge("baton_decoder_start_timestamp_seconds",
                                        "Unix time of the latest decoder start.")),
      decoder_start_delay_seconds(
          registry.Latency("baton_decoder_start_delay_seconds",
                           "From receiving a prefill node's first token to the decoder start.")),
      transfer_seconds(registry.Latency("baton_kv_transfer_seconds",
                                        "From a transfer's first piece to its last.")),
      decode_seconds(
          registry.Latency("baton_decode_seconds", "From the decoder start to the last token.")),
      handoffs(registry.Counter("baton_handoffs_total",
                                "Prompts that this node meant to hand to a prefill node.")),
      fallbacks(registry.Counter("baton_prefill_fallbacks_total",
                                 "Prompts computed here because their handoff failed.")),
      unreachable_prefill(registry.Gauge("baton_unreachable_prefill_nodes",
                                         "Prefill nodes that this node backs off from.")),
      missing_draft_kv(registry.Counter("baton_speculative_missing_kv_total",
                                        "Handoffs that lacked this node's draft network's KV.")),
      registry_(registry),
      drafts_(registry.Counter("baton_speculative_drafts_total", "Drafts that were checked.")),
      draft_tokens_(
          registry.Counter("baton_speculative_draft_tokens_total", "Tokens in those drafts.")),
      accepted_tokens_(registry.Counter("baton_speculative_accepted_tokens_total",
                                        "Draft tokens that equalled the model's own.")) {
  // In the order of Fallback.
  for (const char* reason : {"unreachable", "full", "draining", "call_failed", "transfer_failed",
                             "timeout", "bad_reply", "preempted"}) {
    fallbacks_by_reason_.push_back(&registry.Counter(
        "baton_prefill_fallbacks_by_reason_total",
        "Prompts computed here, by why their handoff failed.", {{"reason", reason}}));
  }
}

void DecodeSeries::AddPositions(int count) {
  for (size_t position = accepted_by_position_.size(); position < count; ++position) {
    accepted_by_position_.push_back(
        &registry_.Counter("baton_speculative_accepted_tokens_by_position_total",
                           "Accepted tokens by their place in the draft, from 0.",
                           {{"position", std::to_string(position)}}));
  }
}

void DecodeSeries::CountDraft(int drafted, int accepted) {
  drafts_.Increment();
  draft_tokens_.Increment(drafted);
  accepted_tokens_.Increment(accepted);
  AddPositions(drafted);
  for (int position = 0; position < accepted; ++position)
    accepted_by_position_[position]->Increment();
}

void DecodeSeries::CountFallback(Fallback reason) {
  fallbacks.Increment();
  fallbacks_by_reason_.at(static_cast<size_t>(reason))->Increment();
}

}  // namespace baton
