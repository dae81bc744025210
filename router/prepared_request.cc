#include "router/prepared_request.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "router/field_error.h"

namespace baton {
namespace {

// Below this, dividing logits by the temperature risks overflow and means greedy anyway.
constexpr float kMinTemperature = 1e-5f;
// A drawn seed survives a JSON client that reads every number as a double.
constexpr uint64_t kDrawnSeeds = uint64_t{1} << 53;

absl::Status Require(bool holds, std::string_view field, std::string_view rule) {
  return holds ? absl::OkStatus() : FieldError(field, absl::StrCat("must be ", rule));
}

// Each rule is written so that NaN breaks it.
absl::Status CheckRanges(const wire::Sampling& s) {
  RETURN_IF_ERROR(Require(std::isfinite(s.temperature()) && s.temperature() >= 0, "temperature",
                          "finite and at least 0"));
  RETURN_IF_ERROR(Require(s.top_p() > 0 && s.top_p() <= 1, "top_p", "in (0, 1]"));
  RETURN_IF_ERROR(Require(s.top_k() >= 0, "top_k", "at least -1"));
  RETURN_IF_ERROR(Require(s.min_p() >= 0 && s.min_p() <= 1, "min_p", "in [0, 1]"));
  RETURN_IF_ERROR(Require(std::abs(s.presence_penalty()) <= 2, "presence_penalty", "in [-2, 2]"));
  RETURN_IF_ERROR(Require(std::abs(s.frequency_penalty()) <= 2, "frequency_penalty", "in [-2, 2]"));
  RETURN_IF_ERROR(Require(std::isfinite(s.repetition_penalty()) && s.repetition_penalty() > 0,
                          "repetition_penalty", "finite and above 0"));
  return Require(s.logprobs() >= 0 && s.logprobs() <= kMaxTopLogprobs, "logprobs",
                 absl::StrCat("from 0 to ", kMaxTopLogprobs));
}

absl::StatusOr<wire::Sampling> ResolveSampling(const v1::SamplingParams& given, Draw draw) {
  wire::Sampling sampling;
  sampling.set_temperature(given.has_temperature() ? given.temperature() : 1);
  sampling.set_top_k(given.top_k() == -1 ? 0 : given.top_k());
  sampling.set_top_p(given.has_top_p() ? given.top_p() : 1);
  sampling.set_min_p(given.min_p());
  sampling.set_presence_penalty(given.presence_penalty());
  sampling.set_frequency_penalty(given.frequency_penalty());
  sampling.set_repetition_penalty(given.has_repetition_penalty() ? given.repetition_penalty() : 1);
  sampling.set_seed(given.has_seed() ? given.seed() : draw.seed % kDrawnSeeds);
  if (given.has_logprobs()) sampling.set_logprobs(given.logprobs());
  *sampling.mutable_logit_bias() = given.logit_bias();
  RETURN_IF_ERROR(CheckRanges(sampling));
  if (sampling.temperature() < kMinTemperature) sampling.set_temperature(0);
  return sampling;
}

absl::Status CheckLimits(const v1::GenerateRequest& request) {
  const v1::SamplingParams& given = request.sampling();
  RETURN_IF_ERROR(
      Require(!given.has_max_tokens() || given.max_tokens() >= 1, "max_tokens", "at least 1"));
  RETURN_IF_ERROR(Require(given.stop_size() <= kMaxStopStrings, "stop",
                          absl::StrCat("at most ", kMaxStopStrings, " strings")));
  for (const std::string& stop : given.stop()) {
    RETURN_IF_ERROR(Require(!stop.empty() && stop.size() <= kMaxStopBytes, "stop",
                            absl::StrCat("strings of 1 to ", kMaxStopBytes, " bytes")));
  }
  return Require(request.request_id().size() <= kMaxRequestIdBytes, "request_id",
                 absl::StrCat("at most ", kMaxRequestIdBytes, " bytes"));
}

absl::StatusOr<std::vector<TokenId>> PromptOf(const v1::GenerateRequest& request,
                                              const ServedModel& model) {
  if (request.has_prompt()) return model.EncodePrompt(request.prompt());
  if (request.has_chat()) return model.EncodeChat(request.chat());
  if (!request.has_token_ids()) return FieldError("input", "give prompt, token_ids or chat");
  return std::vector<TokenId>(request.token_ids().ids().begin(), request.token_ids().ids().end());
}

absl::Status CheckToken(TokenId id, int vocab_size, std::string_view field) {
  if (id >= 0 && id < vocab_size) return absl::OkStatus();
  return FieldError(field, absl::StrCat("token id ", id, " is outside the vocabulary of ",
                                        vocab_size, " tokens"));
}

absl::Status CheckPrompt(const std::vector<TokenId>& prompt, int vocab_size) {
  if (prompt.empty()) return FieldError("prompt", "must not be empty");
  for (const TokenId id : prompt) RETURN_IF_ERROR(CheckToken(id, vocab_size, "prompt"));
  return absl::OkStatus();
}

absl::Status CheckBiases(const v1::SamplingParams& given, int vocab_size) {
  RETURN_IF_ERROR(Require(given.logit_bias_size() <= kMaxBiases, "logit_bias",
                          absl::StrCat("for at most ", kMaxBiases, " tokens")));
  for (const auto& [id, bias] : given.logit_bias()) {
    RETURN_IF_ERROR(CheckToken(id, vocab_size, "logit_bias"));
    RETURN_IF_ERROR(Require(std::abs(bias) <= 100, "logit_bias", "in [-100, 100]"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PreparedRequest> Prepare(const v1::GenerateRequest& request,
                                        const ServedModel& model, Draw draw) {
  RETURN_IF_ERROR(model.CheckName(request.model()));
  RETURN_IF_ERROR(CheckLimits(request));
  const v1::SamplingParams& given = request.sampling();
  RETURN_IF_ERROR(CheckBiases(given, model.vocab_size));
  wire::Job job;
  ASSIGN_OR_RETURN(*job.mutable_sampling(), ResolveSampling(given, draw));
  ASSIGN_OR_RETURN(const std::vector<TokenId> prompt, PromptOf(request, model));
  RETURN_IF_ERROR(CheckPrompt(prompt, model.vocab_size));
  // Clients' ids may repeat, so nodes never see them.
  job.set_id(absl::StrCat(absl::Hex(draw.id, absl::kZeroPad16)));
  job.mutable_prompt()->Assign(prompt.begin(), prompt.end());
  job.set_max_tokens(given.max_tokens());
  job.set_priority(request.priority());
  if (!given.ignore_eos()) {
    job.mutable_stop_token_ids()->Assign(model.eos_token_ids.begin(), model.eos_token_ids.end());
  }
  return PreparedRequest{
      .request_id = request.request_id().empty() ? job.id() : request.request_id(),
      .job = std::move(job),
      .stop = {given.stop().begin(), given.stop().end()},
      .return_metrics = request.return_metrics(),
      .chat = request.has_chat()};
}

absl::Status FitToContext(int max_model_len, PreparedRequest& request, int shared_model_len) {
  wire::Job& job = request.job;
  const int room = max_model_len - job.prompt_size();
  if (room < 1) {
    return FieldError(
        request.chat ? "messages" : "prompt",
        absl::StrCat(job.prompt_size(), " tokens leave no room in the maximum context length of ",
                     max_model_len));
  }
  if (job.max_tokens() > room) {
    return FieldError("max_tokens",
                      absl::StrCat("must be at most ", room, ": the prompt has ", job.prompt_size(),
                                   " tokens and the maximum context length is ", max_model_len));
  }
  if (job.max_tokens() == 0) {
    const int limit = request.default_max_tokens;
    const int shared_room = shared_model_len - job.prompt_size();
    const int rest = shared_room > 0 ? shared_room : room;
    job.set_max_tokens(limit > 0 ? std::min(limit, rest) : rest);
  }
  return absl::OkStatus();
}

}  // namespace baton
