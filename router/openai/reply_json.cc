#include "router/openai/reply_json.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "metrics/record_json.h"
#include "text/json_text.h"

namespace baton {
namespace {

// With these, most chunks need one allocation.
constexpr size_t kUsualChoiceBytes = 200;
// A token id, in memory and then as text.
constexpr size_t kBytesPerId = 8;

std::string_view ObjectName(const ReplyShape& shape) {
  if (shape.endpoint == Endpoint::kCompletions) return "text_completion";
  return shape.stream ? "chat.completion.chunk" : "chat.completion";
}

std::string_view FinishReason(v1::FinishReason reason) {
  switch (reason) {
    case v1::FINISH_REASON_STOP:
      return R"("stop")";
    case v1::FINISH_REASON_LENGTH:
      return R"("length")";
    case v1::FINISH_REASON_TOOL_CALLS:
      return R"("tool_calls")";
    default:
      return "null";
  }
}

// Without its closing brace.
void AppendCounts(int64_t prompt_tokens, int64_t completion_tokens, std::string& out) {
  absl::StrAppend(&out, R"(,"usage":{"prompt_tokens":)", prompt_tokens, R"(,"completion_tokens":)",
                  completion_tokens, R"(,"total_tokens":)", prompt_tokens + completion_tokens);
}

void AppendFinalUsage(const v1::Usage& usage, std::string& out) {
  AppendCounts(usage.prompt_tokens(), usage.completion_tokens(), out);
  absl::StrAppend(&out, R"(,"prompt_tokens_details":{"cached_tokens":)", usage.cached_tokens(),
                  "}}");
}

void AppendMetrics(const v1::GenerateResponse& response, std::string& out) {
  if (!response.has_metrics()) return;
  out += R"(,"metrics":)";
  AppendJsonRecord(response.metrics(), out);
}

// What Collect() has kept is escaped already.
void AppendText(std::string_view text, bool stream, std::string& out) {
  stream ? AppendJsonString(text, out) : absl::StrAppend(&out, "\"", text, "\"");
}

void AppendCall(const v1::ToolCallDelta& delta, bool stream, std::string& out) {
  const v1::ToolCall& call = delta.call();
  out += '{';
  if (stream) absl::StrAppend(&out, R"("index":)", delta.index(), ",");
  if (call.id().empty()) {
    out += R"("function":{)";
  } else {
    absl::StrAppend(&out, R"("id":)", JsonString(call.id()),
                    R"(,"type":"function","function":{"name":)", JsonString(call.name()), ",");
  }
  out += R"("arguments":)";
  AppendText(call.arguments(), stream, out);
  out += "}}";
}

}  // namespace

ReplyEncoder::ReplyEncoder(ReplyShape shape, std::string_view model, int64_t created,
                           std::span<const std::span<const TokenId>> prompts, int n)
    : shape_(shape),
      chat_(shape.endpoint == Endpoint::kChat),
      after_id_(absl::StrCat(R"(,"object":")", ObjectName(shape), R"(","created":)", created,
                             R"(,"model":)", JsonString(model))),
      n_(n),
      choices_(prompts.size() * n, Choice{LogprobsEncoder(shape)}) {
  prompts_.reserve(prompts.size());
  for (const std::span<const TokenId> ids : prompts) {
    prompts_.push_back({static_cast<int>(ids.size())});
    if (shape.token_ids) AppendJsonList(ids, prompts_.back().ids);
  }
}

ReplyEncoder::Choice& ReplyEncoder::Take(const v1::GenerateResponse& response) {
  if (fingerprint_ != response.system_fingerprint()) {
    fingerprint_ = response.system_fingerprint();
    head_ = absl::StrCat(
        shape_.stream ? "data: " : "", R"({"id":)",
        JsonString(absl::StrCat(chat_ ? "chatcmpl-" : "cmpl-", response.request_id())), after_id_);
    if (!fingerprint_->empty()) {
      absl::StrAppend(&head_, R"(,"system_fingerprint":)", JsonString(*fingerprint_));
    }
    head_ += R"(,"choices":[)";
  }
  Choice& choice = choices_.at(response.index());
  choice.tokens += response.token_ids_size();
  if (shape_.logprobs) {
    for (const v1::TokenLogprobs& token : response.echo().logprobs()) choice.logprobs.Add(token);
    for (const v1::TokenLogprobs& token : response.logprobs()) choice.logprobs.Add(token);
  }
  return choice;
}

void ReplyEncoder::Collect(const v1::GenerateResponse& response) {
  collected_bytes_ -= choices_.at(response.index()).logprobs.size();
  Choice& choice = Take(response);
  collected_bytes_ += choice.logprobs.size() + kBytesPerId * response.token_ids_size();
  const auto keep = [this](std::string_view text, std::string& kept, int copies) {
    const size_t before = kept.size();
    AppendJsonEscaped(text, kept);
    collected_bytes_ += copies * (kept.size() - before);
  };
  v1::GenerateResponse& whole = choice.whole;
  whole.set_index(response.index());
  keep(response.echo().text(), *whole.mutable_text(), 1);
  keep(response.text(), *whole.mutable_text(), 1);
  keep(response.reasoning(), *whole.mutable_reasoning(), 2);
  whole.mutable_token_ids()->MergeFrom(response.token_ids());
  for (const v1::ToolCallDelta& delta : response.tool_calls()) {
    if (delta.index() == whole.tool_calls_size()) {
      (*whole.add_tool_calls() = delta).mutable_call()->clear_arguments();
    }
    v1::ToolCall& call = *whole.mutable_tool_calls(delta.index())->mutable_call();
    keep(delta.call().arguments(), *call.mutable_arguments(), 1);
  }
  if (response.finish_reason() == v1::FINISH_REASON_UNSPECIFIED) return;
  collected_bytes_ += prompts_[response.index() / n_].ids.size();
  whole.set_finish_reason(response.finish_reason());
  if (response.has_metrics()) *whole.mutable_metrics() = response.metrics();
  usage_ = response.usage();
}

std::string ReplyEncoder::Whole() {
  std::string out = head_;
  out.reserve(head_.size() + collected_bytes_ + kUsualChoiceBytes * (choices_.size() + 1));
  const char* separator = "";
  for (const Choice& choice : choices_) {
    out += std::exchange(separator, ",");
    AppendChoice(choice.whole, out);
  }
  out += ']';
  AppendFinalUsage(usage_, out);
  AppendTail(&choices_[0].whole, out);
  return out;
}

std::string ReplyEncoder::Events(const v1::GenerateResponse& response) {
  const bool repeats =
      response.has_echo() || (shape_.token_ids && !choices_.at(response.index()).begun);
  std::string out;
  // OpenAI's own client needs to meet a chat's choices in order, and each before its first token.
  if (!begun_ && chat_ && n_ > 1) {
    v1::GenerateResponse role;
    role.set_request_id(response.request_id());
    role.set_system_fingerprint(response.system_fingerprint());
    for (int index = 0; index < n_; ++index) {
      role.set_index(index);
      AppendEvents(role, out);
    }
  }
  AppendEvents(response, out);
  if (repeats) repeated_bytes_ += out.size();
  return out;
}

void ReplyEncoder::AppendEvents(const v1::GenerateResponse& response, std::string& out) {
  const Choice& choice = Take(response);
  out.reserve(out.size() + head_.size() + kUsualChoiceBytes + response.text().size() +
              choice.logprobs.size());
  out += head_;
  AppendChoice(response, out);
  out += ']';
  if (shape_.continuous_usage) {
    AppendCounts(prompts_[response.index() / n_].tokens, choice.tokens, out);
    out += '}';
  } else if (shape_.include_usage) {
    out += R"(,"usage":null)";
  }
  if (response.has_usage() && shape_.include_usage) {
    AppendTail(nullptr, out);
    absl::StrAppend(&out, "\n\n", head_, "]");
    AppendFinalUsage(response.usage(), out);
  }
  AppendTail(&response, out);
  out += "\n\n";
  if (response.has_usage()) out += kDoneEvent;
}

void ReplyEncoder::AppendChoice(const v1::GenerateResponse& response, std::string& out) {
  Choice& choice = choices_[response.index()];
  const bool first = !std::exchange(choice.begun, true);
  absl::StrAppend(&out, R"({"index":)", response.index());
  if (chat_) {
    AppendMessage(response, first, out);
  } else {
    out += R"(,"text":)";
    response.has_echo() ? AppendJsonString(response.echo().text() + response.text(), out)
                        : AppendText(response.text(), shape_.stream, out);
  }
  out += R"(,"logprobs":)";
  if (shape_.logprobs) {
    choice.logprobs.MoveTo(out);
  } else {
    out += "null";
  }
  out += R"(,"finish_reason":)";
  out += FinishReason(response.finish_reason());
  if (shape_.token_ids) {
    out += R"(,"token_ids":)";
    AppendJsonList(response.token_ids(), out);
    if (first && !chat_) {
      absl::StrAppend(&out, R"(,"prompt_token_ids":)", prompts_[response.index() / n_].ids);
    }
  }
  if (choices_.size() > 1) AppendMetrics(response, out);
  out += '}';
}

void ReplyEncoder::AppendMessage(const v1::GenerateResponse& response, bool first,
                                 std::string& out) const {
  out += shape_.stream ? R"(,"delta":{)" : R"(,"message":{)";
  if (first) out += R"("role":"assistant",)";
  out += R"("content":)";
  if (response.text().empty() && !(response.reasoning().empty() && response.tool_calls().empty())) {
    out += "null";
  } else {
    AppendText(response.text(), shape_.stream, out);
  }
  if (!response.reasoning().empty()) {
    // Clients are divided over the name.
    for (const char* name : {R"(,"reasoning":)", R"(,"reasoning_content":)"}) {
      out += name;
      AppendText(response.reasoning(), shape_.stream, out);
    }
  }
  if (!response.tool_calls().empty()) {
    const char* separator = R"(,"tool_calls":[)";
    for (const v1::ToolCallDelta& delta : response.tool_calls()) {
      out += std::exchange(separator, ",");
      AppendCall(delta, shape_.stream, out);
    }
    out += ']';
  }
  out += '}';
}

void ReplyEncoder::AppendTail(const v1::GenerateResponse* with_metrics, std::string& out) {
  if (!std::exchange(begun_, true) && chat_ && shape_.token_ids) {
    absl::StrAppend(&out, R"(,"prompt_token_ids":)", prompts_[0].ids);
  }
  if (with_metrics != nullptr && choices_.size() == 1) AppendMetrics(*with_metrics, out);
  out += '}';
}

}  // namespace baton
