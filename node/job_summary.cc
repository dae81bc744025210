#include "node/job_summary.h"

#include <utility>

#include "metrics/record_json.h"

namespace baton {
namespace {

constexpr size_t kMaxLoggedBytes = 128;

// The record's other fields are the router's, and their zeros would mislead.
std::string PartsOf(const v1::RequestMetrics& record) {
  JsonObject parts;
  if (record.has_prefill()) AppendJsonRecord(record.prefill(), parts.Value("prefill"));
  if (record.has_transfer()) AppendJsonRecord(record.transfer(), parts.Value("transfer"));
  if (record.has_decode()) AppendJsonRecord(record.decode(), parts.Value("decode"));
  if (record.has_speculation()) AppendJsonRecord(record.speculation(), parts.Value("speculation"));
  return std::move(parts).Finish();
}

}  // namespace

JobSummary::JobSummary(const wire::Job& job, Instant now)
    : job_id(job.id().substr(0, kMaxLoggedBytes)),
      request_id(job.request_id().substr(0, kMaxLoggedBytes)),
      trace_id(job.trace_id().substr(0, kMaxLoggedBytes)),
      received(now),
      prompt_tokens(job.prompt_size()),
      resumed_tokens(job.output_size()) {}

void LogJob(const RequestLog& log, JobSummary job, const absl::Status& status) {
  RequestLog::Head head = {std::move(job.request_id), std::move(job.trace_id), status,
                           SecondsBetween(job.received, Instant::Now())};
  log.Write(std::move(head), [job = std::move(job)](JsonObject& line) {
    line.Text("job_id", job.job_id);
    line.Count("prompt_tokens", job.prompt_tokens);
    line.Count("resumed_tokens", job.resumed_tokens);
    line.Count("completion_tokens", job.completion_tokens);
    line.Value("metrics") += PartsOf(job.record);
  });
}

}  // namespace baton
