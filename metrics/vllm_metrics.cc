#include "metrics/vllm_metrics.h"

#include <algorithm>

namespace baton {
namespace {

// Histograms add up over a mixed fleet only if their buckets are equal.
std::vector<double> FirstTokenBounds() {
  return {0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75,
          1,     2.5,   5,    7.5,  10,   20,   40,   80,  160,  640, 2560};
}

std::vector<double> GapBounds() {
  return {0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5,
          0.75, 1,     2.5,  5,     7.5, 10,   20,  40,  80};
}

std::vector<double> RequestBounds() {
  return {0.3, 0.5, 0.8, 1,  1.5, 2,   2.5, 5,   10,   15,  20,
          30,  40,  50,  60, 120, 240, 480, 960, 1920, 7680};
}

// vLLM's end at the context length, which a router does not know when it starts.
std::vector<double> LengthBounds() {
  return {1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 2e5};
}

prometheus::Labels With(prometheus::Labels labels, const std::string& name,
                        const std::string& value) {
  labels.emplace(name, value);
  return labels;
}

}  // namespace

VllmMetrics::VllmMetrics(MetricRegistry& registry, const std::string& model_name)
    : registry_(registry),
      labels_{{"model_name", model_name}, {"engine", "0"}},
      running(registry.Gauge("vllm:num_requests_running", "Choices whose node has sent a token.",
                             labels_)),
      waiting(registry.Gauge("vllm:num_requests_waiting",
                             "Choices that wait for a token, here or on a node.", labels_)),
      kv_usage(registry.Gauge("vllm:kv_cache_usage_perc",
                              "The mean share of held KV blocks on the decode nodes, from 0 to 1.",
                              labels_)),
      prompt_tokens(
          registry.Counter("vllm:prompt_tokens_total", "Tokens of computed prompts.", labels_)),
      generation_tokens(
          registry.Counter("vllm:generation_tokens_total", "Tokens of replies.", labels_)),
      cache_queries(registry.Counter("vllm:prefix_cache_queries_total",
                                     "Prompt tokens of finished replies.", labels_)),
      cache_hits(registry.Counter("vllm:prefix_cache_hits_total", "Those of them that were cached.",
                                  labels_)),
      preemptions(registry.Counter("vllm:num_preemptions_total",
                                   "Times that a finished choice lost its blocks.", labels_)),
      ended_by_stop(Ended("stop")),
      ended_by_length(Ended("length")),
      ended_by_abort(Ended("abort")),
      ended_by_error(Ended("error")),
      drafts(registry.Counter("vllm:spec_decode_num_drafts_total", "Drafts of finished choices.",
                              labels_)),
      draft_tokens(registry.Counter("vllm:spec_decode_num_draft_tokens_total",
                                    "Tokens in those drafts.", labels_)),
      accepted_tokens(registry.Counter("vllm:spec_decode_num_accepted_tokens_total",
                                       "Draft tokens that equalled the model's own.", labels_)),
      first_token_seconds(registry.Histogram("vllm:time_to_first_token_seconds",
                                             "From arrival to the first token.", FirstTokenBounds(),
                                             labels_)),
      token_gap_seconds(registry.Histogram("vllm:inter_token_latency_seconds",
                                           "From one message with tokens to the next.", GapBounds(),
                                           labels_)),
      mean_gap_seconds(registry.Histogram("vllm:request_time_per_output_token_seconds",
                                          "A choice's mean time between tokens.", GapBounds(),
                                          labels_)),
      total_seconds(registry.Histogram("vllm:e2e_request_latency_seconds",
                                       "From arrival to the end.", RequestBounds(), labels_)),
      queue_seconds(registry.Histogram("vllm:request_queue_time_seconds",
                                       "The waits for a node and for blocks.", RequestBounds(),
                                       labels_)),
      prefill_seconds(registry.Histogram("vllm:request_prefill_time_seconds",
                                         "From the end of those waits to the first token.",
                                         RequestBounds(), labels_)),
      decode_seconds(registry.Histogram("vllm:request_decode_time_seconds",
                                        "From the first token to the last.", RequestBounds(),
                                        labels_)),
      inference_seconds(registry.Histogram("vllm:request_inference_time_seconds",
                                           "Prefill and decode time together.", RequestBounds(),
                                           labels_)),
      prompt_length(registry.Histogram("vllm:request_prompt_tokens", "Tokens in a choice's prompt.",
                                       LengthBounds(), labels_)),
      output_length(registry.Histogram("vllm:request_generation_tokens",
                                       "Tokens in a choice's output.", LengthBounds(), labels_)) {}

void VllmMetrics::CountAccepted(std::span<const int> by_position) {
  for (size_t position = 0; position < std::min(by_position.size(), kMaxPositions); ++position) {
    if (position == accepted_by_position_.size()) {
      accepted_by_position_.push_back(
          &registry_.Counter("vllm:spec_decode_num_accepted_tokens_per_pos_total",
                             "Accepted tokens by their place in the draft, from 0.",
                             With(labels_, "position", std::to_string(position))));
    }
    accepted_by_position_[position]->Increment(by_position[position]);
  }
}

prometheus::Counter& VllmMetrics::Ended(const std::string& reason) {
  return registry_.Counter("vllm:request_success_total", "Choices that have ended.",
                           With(labels_, "finished_reason", reason));
}

}  // namespace baton
