// One call of a public API. All who work on it share it, and it is counted and logged when the last
// of them lets go: so exactly once, whoever refuses, answers or drops it. Thread-safe.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "base/header_lookup.h"
#include "metrics/registry.h"
#include "metrics/request_log.h"
#include "router/request_summary.h"

namespace baton {

enum class Api : uint8_t { kCompletions, kChat, kGrpcGenerate, kHttpOther, kGrpcOther };

// Where a router's calls are counted and logged. It must outlive them.
class CallLedger {
 public:
  explicit CallLedger(MetricRegistry& registry);

 private:
  friend class ApiCall;

  const RequestLog log_;
  std::vector<prometheus::Counter*> counts_;  // By API, then by status.
};

class ApiCall {
 public:
  // An id that is missing or unfit gives way to a drawn one.
  ApiCall(const CallLedger& ledger, Api api, HeaderLookup header);
  ApiCall(const ApiCall&) = delete;
  ApiCall& operator=(const ApiCall&) = delete;
  ~ApiCall();

  const std::string& id() const { return id_; }
  const std::string& trace_id() const { return trace_id_; }

  // The first one counts. With none, the HTTP status does, and else the call was cancelled.
  void SetStatus(const absl::Status& status);
  void SetHttpStatus(int status);
  void SetSummary(RequestSummary summary);

 private:
  const CallLedger& ledger_;
  const Api api_;
  const std::string id_;
  const std::string trace_id_;
  const Instant arrival_ = Instant::Now();

  std::mutex mutex_;
  std::optional<absl::Status> status_;
  double seconds_ = 0;  // Until `status_` was set.
  int http_status_ = 0;
  std::optional<RequestSummary> summary_;
};

}  // namespace baton
