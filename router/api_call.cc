#include "router/api_call.h"

#include <array>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "router/call_ids.h"

namespace baton {
namespace {

// In the order of Api.
constexpr std::array<std::string_view, 5> kApiNames = {"completions", "chat", "grpc_generate",
                                                       "http_other", "grpc_other"};

std::string GivenOrDrawn(std::string_view id) {
  if (IsRequestId(id)) return std::string(id);
  thread_local absl::BitGen random;
  return absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

absl::StatusCode CodeOf(int http_status) {
  using enum absl::StatusCode;
  switch (http_status) {
    case 0:
      return kCancelled;
    case 401:
      return kUnauthenticated;
    case 404:
      return kNotFound;
    case 429:
      return kResourceExhausted;
    case 503:
      return kUnavailable;
    default:
      if (http_status >= 500) return kInternal;
      return http_status >= 400 ? kInvalidArgument : kOk;
  }
}

}  // namespace

CallLedger::CallLedger(MetricRegistry& registry) : log_(registry) {
  counts_.reserve(kApiNames.size() * kStatusNames.size());
  for (const std::string_view api : kApiNames) {
    for (const std::string_view status : kStatusNames) {
      counts_.push_back(
          &registry.Counter("baton_api_requests_total", "Calls of the public APIs that have ended.",
                            {{"api", std::string(api)}, {"status", std::string(status)}}));
    }
  }
}

ApiCall::ApiCall(const CallLedger& ledger, Api api, HeaderLookup header)
    : ledger_(ledger),
      api_(api),
      id_(GivenOrDrawn(header(kRequestIdHeader))),
      trace_id_(TraceIdOf(header(kTraceHeader))) {}

ApiCall::~ApiCall() {
  SetStatus(absl::Status(CodeOf(http_status_), ""));
  const absl::Status status = status_.value_or(absl::OkStatus());
  const auto api = static_cast<size_t>(api_);
  ledger_.counts_[api * kStatusNames.size() + StatusIndex(status.code())]->Increment();
  // The router's own page, for one, asks for the status every second.
  if (status.ok() && (api_ == Api::kHttpOther || api_ == Api::kGrpcOther)) return;
  if (summary_ && (summary_->reply_id == id_ || !IsRequestId(summary_->reply_id))) {
    summary_->reply_id.clear();
  }
  ledger_.log_.Write(
      {id_, trace_id_, status, seconds_},
      [api, http_status = http_status_, summary = std::move(summary_)](JsonObject& line) {
        line.Text("api", kApiNames[api]);
        if (http_status != 0) line.Count("http_status", http_status);
        if (summary) summary->AddTo(line);
      });
}

void ApiCall::SetStatus(const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  if (status_) return;
  status_ = status;
  seconds_ = SecondsBetween(arrival_, Instant::Now());
}

void ApiCall::SetHttpStatus(int status) {
  const std::scoped_lock lock(mutex_);
  http_status_ = status;
}

void ApiCall::SetSummary(RequestSummary summary) {
  const std::scoped_lock lock(mutex_);
  summary_ = std::move(summary);
}

}  // namespace baton
