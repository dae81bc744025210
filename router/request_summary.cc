#include "router/request_summary.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metrics/json_log.h"
#include "metrics/record_json.h"

namespace baton {
namespace {

void AppendAttempt(std::string* out, const RequestSummary::Attempt& attempt) {
  JsonObject object;
  object.Text("job_id", attempt.job_id);
  object.Text("decode", attempt.decode);
  object.Text("prefill", attempt.prefill);
  object.Text("end", attempt.end);
  *out += std::move(object).Finish();
}

}  // namespace

void RequestSummary::Add(Attempt attempt) {
  ++num_attempts;
  if (attempts.size() == kMaxAttempts) {
    const auto finished = std::ranges::find(attempts, kFinished, &Attempt::end);
    if (finished == attempts.end() && attempt.end == kFinished) return;
    attempts.erase(finished == attempts.end() ? attempts.begin() : finished);
  }
  attempts.push_back(std::move(attempt));
}

void RequestSummary::AddTo(JsonObject& line) const {
  line.Text("reply_id", reply_id);
  line.Count("choices", choices);
  line.Count("prompt_tokens", prompt_tokens);
  line.Count("completion_tokens", completion_tokens);
  line.Count("num_attempts", num_attempts);
  absl::StrAppend(&line.Value("attempts"), "[", absl::StrJoin(attempts, ",", AppendAttempt), "]");
  if (record) AppendJsonRecord(*record, line.Value("metrics"));
}

}  // namespace baton
