// The Prometheus series of prefill and decode nodes. docs/metrics.md describes them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "metrics/registry.h"

namespace baton {

// On both roles.
struct NodeMetrics {
  explicit NodeMetrics(MetricRegistry& registry);

  void CountTransfer(std::string_view transport, int64_t bytes);
  void SetSpeculativeConfig(std::string_view method, int tokens, int model_steps);

  prometheus::Gauge& free_blocks;
  prometheus::Gauge& cached_blocks;
  prometheus::Gauge& held_blocks;
  prometheus::Gauge& kv_usage;
  prometheus::Gauge& waiting_requests;
  prometheus::Gauge& running_requests;
  prometheus::Gauge& transferring_requests;
  prometheus::Gauge& queued_prompt_tokens;
  prometheus::Counter& computed_tokens;
  prometheus::Counter& computed_prompt_tokens;
  prometheus::Counter& looked_up_tokens;
  prometheus::Counter& cached_tokens;
  prometheus::Counter& sampled_tokens;
  prometheus::Counter& preemptions;
  prometheus::Histogram& queue_seconds;
  prometheus::Counter& busy_seconds;
  prometheus::Histogram& step_seconds;
  prometheus::Histogram& step_sequences;
  prometheus::Counter& refused_invalid;
  prometheus::Counter& refused_closed;
  prometheus::Counter& refused_full;
  prometheus::Counter& cut_silent;
  prometheus::Counter& cut_idle;
  prometheus::Counter& cut_unread;
  prometheus::Counter& handed_back;
  prometheus::Gauge& routers;
  prometheus::Gauge& draining;
  prometheus::Gauge& stalled;

 private:
  prometheus::Counter& TransferBytes(std::string_view transport);

  MetricRegistry& registry_;
};

struct PrefillSeries {
  explicit PrefillSeries(MetricRegistry& registry);

  prometheus::Histogram& compute_seconds;
};

// Why a decode node computed a prompt that it had meant to hand out.
enum class Fallback : uint8_t {
  kUnreachable,
  kFull,
  kDraining,
  kCallFailed,
  kTransferFailed,
  kTimeout,
  kBadReply,
  kPreempted,
};

struct DecodeSeries {
  explicit DecodeSeries(MetricRegistry& registry);

  // Starts the series of a draft's first `count` positions, unless they exist.
  void AddPositions(int count);
  void CountDraft(int drafted, int accepted);
  void CountFallback(Fallback reason);

  prometheus::Gauge& decoder_start_time;
  prometheus::Histogram& decoder_start_delay_seconds;
  prometheus::Histogram& transfer_seconds;
  prometheus::Histogram& decode_seconds;
  prometheus::Counter& handoffs;
  prometheus::Counter& fallbacks;
  prometheus::Gauge& unreachable_prefill;
  prometheus::Counter& missing_draft_kv;

 private:
  MetricRegistry& registry_;
  prometheus::Counter& drafts_;
  prometheus::Counter& draft_tokens_;
  prometheus::Counter& accepted_tokens_;
  std::vector<prometheus::Counter*> accepted_by_position_;
  std::vector<prometheus::Counter*> fallbacks_by_reason_;
};

}  // namespace baton
