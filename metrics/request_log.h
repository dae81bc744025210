// The log's line for one request, as far as it is the same on every role.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "metrics/json_log.h"
#include "metrics/registry.h"

namespace baton {

// How a request can end, in lines and in labels.
inline constexpr std::array<std::string_view, 8> kStatusNames = {
    "ok",        "cancelled",  "invalid",     "unauthenticated",
    "not_found", "overloaded", "unavailable", "failed"};

// An index into kStatusNames.
size_t StatusIndex(absl::StatusCode code);

// What a log may say of an error: its message, unless errors of its kind may quote a request.
std::string_view LoggableMessage(const absl::Status& status);

// Thread-safe. Only the JSON format has such lines.
class RequestLog {
 public:
  static constexpr size_t kMaxErrorBytes = 256;

  struct Head {
    std::string request_id;
    std::string trace_id;  // May be empty.
    absl::Status status;
    double seconds = 0;
  };

  explicit RequestLog(MetricRegistry& registry);

  // `rest` adds the role's own fields.
  void Write(Head head, JsonLog::Fields rest) const;

 private:
  prometheus::Counter& dropped_;
};

}  // namespace baton
