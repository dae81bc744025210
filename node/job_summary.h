// What a node's log says of one job, however it ended.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/clock.h"
#include "baton/internal/v1/node.pb.h"
#include "metrics/request_log.h"
#include "proto/fingerprint.h"

namespace baton {

struct JobSummary {
  // Of a job that has just arrived, and that may be invalid.
  JobSummary(const wire::Job& job, Instant now);

  std::string job_id;
  std::string request_id;
  std::string trace_id;
  Instant received;
  int prompt_tokens;
  int resumed_tokens;  // The output of earlier attempts.
  int completion_tokens = 0;
  v1::RequestMetrics record;  // As far as it was stamped.
};

// For the driver, as the job's stream ends.
void LogJob(const RequestLog& log, JobSummary job, const absl::Status& status);

}  // namespace baton
