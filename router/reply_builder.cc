#include "router/reply_builder.h"

#include <cmath>
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton {
namespace {

absl::Status CheckNext(const wire::Token& token, int next) {
  if (token.position() > next) {
    return absl::InternalError(absl::StrCat("it skipped position ", next));
  }
  if (token.top_ids_size() != token.top_logprobs_size()) {
    return absl::InternalError("it sent unequal numbers of ids and logprobs");
  }
  return absl::OkStatus();
}

// Nine letters and digits, because Mistral's templates refuse any other id when it comes back.
std::string CallId(const std::string& job_id, int index) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  size_t hash = std::hash<std::string>()(absl::StrCat(job_id, "/", index));
  std::string id(9, '0');
  for (char& digit : id) {
    digit = kDigits[hash % kDigits.size()];
    hash /= kDigits.size();
  }
  return id;
}

}  // namespace

ReplyBuilder::ReplyBuilder(const PreparedRequest& request, int index, const Tokenizer& tokenizer,
                           StopStrings stop_strings)
    : request_(request),
      prompt_(request.prompts[index / request.n]),
      tokenizer_(tokenizer),
      job_(request.JobFor(index)),
      echo_due_(request.echo),
      detokenizer_(tokenizer, {.skip_special_tokens = request.skip_special_tokens}),
      stop_strings_(std::move(stop_strings)),
      parser_(request.parser) {}

absl::Status ReplyBuilder::Add(const wire::DecodeReply& message, v1::GenerateResponse& delta) {
  for (const wire::Token& token : message.prompt_tokens()) RETURN_IF_ERROR(AddScore(token, delta));
  for (const wire::Token& token : message.tokens()) RETURN_IF_ERROR(AddToken(token, delta));
  return absl::OkStatus();
}

absl::Status ReplyBuilder::AddScore(const wire::Token& token, v1::GenerateResponse& delta) {
  const int next = job_.scored_tokens() + 1;
  if (token.position() < next) return absl::OkStatus();
  RETURN_IF_ERROR(CheckNext(token, next));
  if (!job_.has_prompt_logprobs() || next == job_.prompt_size() ||
      token.id() != job_.prompt(next)) {
    return absl::InternalError("it scored a token that was not asked for");
  }
  BeginEcho(delta);
  job_.set_scored_tokens(next);
  delta.mutable_echo()->add_token_ids(token.id());
  Describe(token, *delta.mutable_echo()->add_logprobs());
  return absl::OkStatus();
}

absl::Status ReplyBuilder::AddToken(const wire::Token& token, v1::GenerateResponse& delta) {
  const int next = job_.prompt_size() + job_.output_size();
  if (stopped() || token.position() < next) return absl::OkStatus();
  RETURN_IF_ERROR(CheckNext(token, next));
  if (job_.output_size() == job_.max_tokens()) return absl::InternalError("it passed max_tokens");
  if (job_.has_prompt_logprobs() && job_.scored_tokens() + 1 < job_.prompt_size()) {
    return absl::InternalError("it left part of the prompt without logprobs");
  }
  BeginEcho(delta);
  job_.add_output(token.id());
  if (request_.prompt_only) return absl::OkStatus();
  delta.add_token_ids(token.id());
  const TokenId id = token.id();
  // A stop token has no text, even if the tokenizer does not call it special.
  if (request_.include_stop || !absl::c_linear_search(job_.stop_token_ids(), id)) {
    const bool is_marker =
        tokenizer_.IsSpecial(id) && parser_.NeedsToken(tokenizer_.TokenBytes(id));
    const bool may_stop = job_.output_size() > job_.min_tokens();
    AddText(stop_strings_.Push(detokenizer_.Push(id, /*keep=*/is_marker), may_stop), delta);
  }
  if (job_.sampling().has_logprobs()) Describe(token, *delta.add_logprobs());
  return absl::OkStatus();
}

void ReplyBuilder::BeginEcho(v1::GenerateResponse& delta) {
  if (!std::exchange(echo_due_, false)) return;
  v1::Echo& echo = *delta.mutable_echo();
  echo.set_text(prompt_.text
                    ? *prompt_.text
                    : Detokenize(tokenizer_, prompt_.tokens, /*skip_special_tokens=*/false));
  if (!job_.has_prompt_logprobs()) {
    *echo.mutable_token_ids() = job_.prompt();
    return;
  }
  wire::Token first;
  first.set_id(job_.prompt(0));
  first.set_logprob(NAN);
  echo.add_token_ids(first.id());
  Describe(first, *echo.add_logprobs());
}

void ReplyBuilder::AddText(const std::string& text, v1::GenerateResponse& delta) {
  if (request_.chat) return AddParts(parser_.Push(text), delta);
  delta.mutable_text()->append(text);
}

void ReplyBuilder::AddParts(const ReplyDelta& parts, v1::GenerateResponse& delta) const {
  if (!parts.content.empty()) delta.mutable_text()->append(parts.content);
  if (!parts.reasoning.empty()) delta.mutable_reasoning()->append(parts.reasoning);
  for (const ToolCallDelta& part : parts.tool_calls) {
    auto& calls = *delta.mutable_tool_calls();
    // Clients take each entry of a chunk for another call.
    if (calls.empty() || calls.rbegin()->index() != part.index) calls.Add()->set_index(part.index);
    v1::ToolCall& call = *calls.rbegin()->mutable_call();
    if (!part.name.empty()) {
      call.set_id(CallId(job_.id(), part.index));
      call.set_name(part.name);
    }
    call.mutable_arguments()->append(part.arguments);
  }
}

void ReplyBuilder::Finish(v1::FinishReason reason, v1::GenerateResponse& delta) {
  AddText(stop_strings_.Push(detokenizer_.Flush(), job_.output_size() > job_.min_tokens()), delta);
  AddText(stop_strings_.Flush(), delta);
  if (request_.chat) AddParts(parser_.Finish(), delta);
  if (request_.prompt_only || (reason == v1::FINISH_REASON_LENGTH && !stopped())) {
    return delta.set_finish_reason(v1::FINISH_REASON_LENGTH);
  }
  delta.set_finish_reason(parser_.has_tool_calls() ? v1::FINISH_REASON_TOOL_CALLS
                                                   : v1::FINISH_REASON_STOP);
}

v1::FinishReason ReplyBuilder::Ending() const {
  if (stopped() || (!job_.output().empty() &&
                    absl::c_linear_search(job_.stop_token_ids(), *job_.output().rbegin()))) {
    return v1::FINISH_REASON_STOP;
  }
  return job_.output_size() == job_.max_tokens() ? v1::FINISH_REASON_LENGTH
                                                 : v1::FINISH_REASON_UNSPECIFIED;
}

void ReplyBuilder::Describe(const wire::Token& token, v1::TokenLogprobs& logprobs) const {
  const auto describe = [this](TokenId id, float logprob, v1::Logprob& entry) {
    entry.set_token_id(id);
    entry.set_logprob(logprob);
    entry.set_token(tokenizer_.TokenBytes(id));
  };
  describe(token.id(), token.logprob(), *logprobs.mutable_chosen());
  for (int i = 0; i < token.top_ids_size(); ++i) {
    describe(token.top_ids(i), token.top_logprobs(i), *logprobs.add_top());
  }
}

}  // namespace baton
