#include "metrics/router_metrics.h"

namespace baton {
namespace {

prometheus::Counter& Requests(MetricRegistry& registry, const std::string& outcome) {
  return registry.Counter("baton_requests_total", "Requests that have ended.",
                          {{"outcome", outcome}});
}

prometheus::Counter& Migrations(MetricRegistry& registry, const std::string& cause) {
  return registry.Counter("baton_migrations_total",
                          "Times that a request went on at another decode node.",
                          {{"cause", cause}});
}

prometheus::Histogram& Phase(MetricRegistry& registry, const std::string& phase) {
  return registry.Latency("baton_request_phase_seconds",
                          "The phases of a choice up to its decoder start.", {{"phase", phase}});
}

prometheus::Gauge& NodesUp(MetricRegistry& registry, const std::string& role) {
  return registry.Gauge("baton_nodes_up", "Nodes that this router can use.", {{"role", role}});
}

}  // namespace

RouterMetrics::RouterMetrics(MetricRegistry& registry, const std::string& model_name)
    : finished(Requests(registry, "finished")),
      cancelled(Requests(registry, "cancelled")),
      invalid(Requests(registry, "invalid")),
      overloaded(Requests(registry, "overloaded")),
      failed(Requests(registry, "failed")),
      in_flight(registry.Gauge("baton_requests_in_flight", "Requests that have not ended.")),
      waiting(registry.Gauge("baton_requests_waiting", "Requests that wait for a decode node.")),
      failure_migrations(Migrations(registry, "failure")),
      drain_migrations(Migrations(registry, "drain")),
      prompt_tokens(registry.Counter("baton_prompt_tokens_total", "Prompt tokens sent to nodes.")),
      generated_tokens(registry.Counter("baton_generated_tokens_total", "Tokens of replies.")),
      tokenize_seconds(registry.Latency("baton_tokenize_seconds",
                                        "Templating and tokenizing, with the wait for a thread.")),
      first_token_seconds(registry.Latency("baton_time_to_first_token_seconds",
                                           "From a request's arrival to its first token.")),
      token_gap_seconds(
          registry.Latency("baton_token_gap_seconds", "From one token of a reply to the next.")),
      request_seconds(registry.Latency("baton_request_seconds",
                                       "From arrival to the end, for requests that finished.")),
      tokenize_phase(Phase(registry, "tokenize")),
      queue_phase(Phase(registry, "queue")),
      prefill_phase(Phase(registry, "prefill")),
      transfer_phase(Phase(registry, "transfer")),
      decoder_start_phase(Phase(registry, "decoder_start")),
      prefill_nodes_up(NodesUp(registry, "prefill")),
      decode_nodes_up(NodesUp(registry, "decode")),
      vllm(registry, model_name) {}

prometheus::Counter& RouterMetrics::Outcome(absl::StatusCode code) const {
  switch (code) {
    case absl::StatusCode::kOk:
      return finished;
    case absl::StatusCode::kCancelled:
      return cancelled;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
      return invalid;
    case absl::StatusCode::kResourceExhausted:
      return overloaded;
    default:
      return failed;
  }
}

}  // namespace baton
