#include "router/reply_builder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace baton {

ReplyBuilder::ReplyBuilder(PreparedRequest request, const Tokenizer& tokenizer)
    : request_(std::move(request)),
      tokenizer_(tokenizer),
      detokenizer_(tokenizer),
      stop_strings_(request_.stop) {}

absl::Status ReplyBuilder::Add(const wire::Token& token, v1::GenerateResponse& delta) {
  wire::Job& job = request_.job;
  const int next = job.prompt_size() + job.output_size();
  if (stopped() || token.position() < next) return absl::OkStatus();
  if (token.position() > next) {
    return absl::InternalError(absl::StrCat("it skipped position ", next));
  }
  if (job.output_size() == job.max_tokens()) return absl::InternalError("it passed max_tokens");
  if (token.top_ids_size() != token.top_logprobs_size()) {
    return absl::InternalError("it sent unequal numbers of ids and logprobs");
  }
  job.add_output(token.id());
  delta.add_token_ids(token.id());
  // An end-of-sequence token has no text, even if the tokenizer does not call it special.
  if (!absl::c_linear_search(job.stop_token_ids(), token.id())) {
    delta.mutable_text()->append(stop_strings_.Push(detokenizer_.Push(token.id())));
  }
  if (job.sampling().has_logprobs()) {
    v1::TokenLogprobs& logprobs = *delta.add_logprobs();
    Describe(token.id(), token.logprob(), *logprobs.mutable_chosen());
    for (int i = 0; i < token.top_ids_size(); ++i) {
      Describe(token.top_ids(i), token.top_logprobs(i), *logprobs.add_top());
    }
  }
  return absl::OkStatus();
}

void ReplyBuilder::Flush(v1::GenerateResponse& delta) {
  delta.mutable_text()->append(stop_strings_.Push(detokenizer_.Flush()));
  delta.mutable_text()->append(stop_strings_.Flush());
}

v1::FinishReason ReplyBuilder::Ending() const {
  const wire::Job& job = request_.job;
  if (stopped() || (!job.output().empty() &&
                    absl::c_linear_search(job.stop_token_ids(), *job.output().rbegin()))) {
    return v1::FINISH_REASON_STOP;
  }
  return job.output_size() == job.max_tokens() ? v1::FINISH_REASON_LENGTH
                                               : v1::FINISH_REASON_UNSPECIFIED;
}

void ReplyBuilder::Describe(TokenId id, float logprob, v1::Logprob& entry) const {
  entry.set_token_id(id);
  entry.set_logprob(logprob);
  entry.set_token(tokenizer_.TokenBytes(id));
}

}  // namespace baton
