#include "metrics/request_log.h"

#include <algorithm>
#include <utility>

namespace baton {
namespace {

std::string_view NameOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kOk:
      return "ok";
    case kCancelled:
      return "cancelled";
    case kInvalidArgument:
      return "invalid";
    case kUnauthenticated:
      return "unauthenticated";
    case kNotFound:
      return "not_found";
    case kResourceExhausted:
      return "overloaded";
    case kUnavailable:
    case kAborted:
      return "unavailable";
    default:
      return "failed";
  }
}

}  // namespace

size_t StatusIndex(absl::StatusCode code) {
  return std::ranges::find(kStatusNames, NameOf(code)) - kStatusNames.begin();
}

std::string_view LoggableMessage(const absl::Status& status) {
  using enum absl::StatusCode;
  switch (status.code()) {
    case kOk:
    case kCancelled:
    case kResourceExhausted:
    case kUnavailable:
    case kAborted:
    case kDeadlineExceeded:
    case kFailedPrecondition:
    case kUnimplemented:
    case kUnknown:
    case kInternal:
      return status.message();
    default:
      return "the request was refused";
  }
}

RequestLog::RequestLog(MetricRegistry& registry)
    : dropped_(registry.Counter("baton_log_dropped_lines_total",
                                "Requests' lines that were lost because the log was not read.")) {}

void RequestLog::Write(Head head, JsonLog::Fields rest) const {
  JsonLog* log = JsonLog::Installed();
  if (log == nullptr) return;
  const std::string_view status = NameOf(head.status.code());
  const bool our_fault = status == "unavailable" || status == "failed";
  auto fields = [head = std::move(head), status, rest = std::move(rest)](JsonObject& line) mutable {
    line.Text("request_id", head.request_id);
    line.Text("trace_id", head.trace_id);
    line.Text("status", status);
    line.Text("error", LoggableMessage(head.status).substr(0, kMaxErrorBytes));
    line.Number("seconds", head.seconds);
    rest(line);
  };
  if (!log->Write(our_fault ? absl::LogSeverity::kWarning : absl::LogSeverity::kInfo, "request",
                  std::move(fields))) {
    dropped_.Increment();
  }
}

}  // namespace baton
