// The Prometheus series of the router's core. No request can add one.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "metrics/registry.h"
#include "metrics/vllm_metrics.h"

namespace baton {

struct RouterMetrics {
  RouterMetrics(MetricRegistry& registry, const std::string& model_name);

  // The series of baton_requests_total for a request that ended with `code`.
  prometheus::Counter& Outcome(absl::StatusCode code) const;

  prometheus::Counter& finished;
  prometheus::Counter& cancelled;
  prometheus::Counter& invalid;
  prometheus::Counter& overloaded;
  prometheus::Counter& failed;
  prometheus::Gauge& in_flight;
  prometheus::Gauge& waiting;
  prometheus::Counter& failure_migrations;
  prometheus::Counter& drain_migrations;
  prometheus::Counter& prompt_tokens;
  prometheus::Counter& generated_tokens;
  prometheus::Histogram& tokenize_seconds;
  prometheus::Histogram& first_token_seconds;
  prometheus::Histogram& token_gap_seconds;
  prometheus::Histogram& request_seconds;
  prometheus::Histogram& tokenize_phase;
  prometheus::Histogram& queue_phase;
  prometheus::Histogram& prefill_phase;
  prometheus::Histogram& transfer_phase;
  prometheus::Histogram& decoder_start_phase;
  prometheus::Gauge& prefill_nodes_up;
  prometheus::Gauge& decode_nodes_up;
  VllmMetrics vllm;
};

}  // namespace baton
