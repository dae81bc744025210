// One request's metrics record on a decode node. Each stamp also feeds the Prometheus series.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "baton/v1/metrics.pb.h"
#include "kvtransfer/transfer.h"
#include "metrics/node_metrics.h"

namespace baton {

class RequestRecord {
 public:
  RequestRecord(const std::string& node_name, Instant received, NodeMetrics& node,
                DecodeSeries& series);

  // Only the first admission and the first start count.
  void StampAdmitted(int cached_tokens, Instant now);
  void StampDecoderStart(Instant now);

  // Takes a copy of the prefill node's record.
  void StampFirstToken(const v1::PrefillMetrics& prefill, Instant now);
  void StampTransfer(const TransferResult& transfer);
  // The prompt is computed here after all, so the prefill node's record no longer explains it.
  void StampFallback(Fallback kind, std::string_view reason);
  void StampPreemption();
  void StampDraft(int drafted, int accepted);

  const v1::RequestMetrics& so_far() const { return record_; }
  // A snapshot, which later stamps do not change.
  v1::RequestMetrics Finish(Instant now);

 private:
  NodeMetrics& node_;
  DecodeSeries& series_;
  const Instant received_;
  bool admitted_ = false;
  std::optional<Instant> first_token_;
  std::optional<Instant> started_;
  v1::RequestMetrics record_;
};

}  // namespace baton
