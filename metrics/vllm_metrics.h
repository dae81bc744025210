// A router's own requests under vLLM's names, labels and buckets, for the dashboards, autoscalers
// and gateways that know those. As in vLLM, each choice counts as a request.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "metrics/registry.h"

namespace baton {

class VllmMetrics {
  // First, because the series are made from them.
  MetricRegistry& registry_;
  const prometheus::Labels labels_;
  std::vector<prometheus::Counter*> accepted_by_position_;

 public:
  // However long a list a node sends, it adds no more series than this.
  static constexpr size_t kMaxPositions = 64;

  VllmMetrics(MetricRegistry& registry, const std::string& model_name);

  // Not thread-safe.
  void CountAccepted(std::span<const int> by_position);

  prometheus::Gauge& running;
  prometheus::Gauge& waiting;
  prometheus::Gauge& kv_usage;
  prometheus::Counter& prompt_tokens;
  prometheus::Counter& generation_tokens;
  prometheus::Counter& cache_queries;
  prometheus::Counter& cache_hits;
  prometheus::Counter& preemptions;
  prometheus::Counter& ended_by_stop;
  prometheus::Counter& ended_by_length;
  prometheus::Counter& ended_by_abort;
  prometheus::Counter& ended_by_error;
  prometheus::Counter& drafts;
  prometheus::Counter& draft_tokens;
  prometheus::Counter& accepted_tokens;
  prometheus::Histogram& first_token_seconds;
  prometheus::Histogram& token_gap_seconds;
  prometheus::Histogram& mean_gap_seconds;
  prometheus::Histogram& total_seconds;
  prometheus::Histogram& queue_seconds;
  prometheus::Histogram& prefill_seconds;
  prometheus::Histogram& decode_seconds;
  prometheus::Histogram& inference_seconds;
  prometheus::Histogram& prompt_length;
  prometheus::Histogram& output_length;

 private:
  prometheus::Counter& Ended(const std::string& reason);
};

}  // namespace baton
