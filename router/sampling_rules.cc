#include "router/sampling_rules.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "router/field_error.h"

namespace baton {
namespace {

// Below this, dividing logits by the temperature risks overflow and means greedy anyway.
constexpr float kMinTemperature = 1e-5f;
// A drawn seed survives a JSON client that reads every number as a double.
constexpr uint64_t kDrawnSeeds = uint64_t{1} << 53;

wire::Sampling WithDefaults(const v1::SamplingParams& given, const SamplingDefaults& defaults) {
  wire::Sampling s;
  s.set_temperature(given.has_temperature() ? given.temperature()
                                            : defaults.temperature.value_or(1));
  s.set_top_k(given.has_top_k() ? given.top_k() : defaults.top_k.value_or(0));
  if (s.top_k() == -1) s.set_top_k(0);
  s.set_top_p(given.has_top_p() ? given.top_p() : defaults.top_p.value_or(1));
  s.set_min_p(given.has_min_p() ? given.min_p() : defaults.min_p.value_or(0));
  s.set_presence_penalty(given.presence_penalty());
  s.set_frequency_penalty(given.frequency_penalty());
  s.set_repetition_penalty(given.has_repetition_penalty()
                               ? given.repetition_penalty()
                               : defaults.repetition_penalty.value_or(1));
  if (given.has_logprobs()) s.set_logprobs(given.logprobs());
  *s.mutable_logit_bias() = given.logit_bias();
  return s;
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

absl::Status CheckBiases(const v1::SamplingParams& given, const ServedModel& model) {
  RETURN_IF_ERROR(Require(given.logit_bias_size() <= kMaxBiases, "logit_bias",
                          absl::StrCat("for at most ", kMaxBiases, " tokens")));
  for (const auto& [id, bias] : given.logit_bias()) {
    RETURN_IF_ERROR(model.CheckTokens({&id, 1}, "logit_bias"));
    RETURN_IF_ERROR(Require(std::abs(bias) <= 100, "logit_bias", "in [-100, 100]"));
  }
  return absl::OkStatus();
}

absl::Status CheckStops(const v1::SamplingParams& given, const ServedModel& model) {
  RETURN_IF_ERROR(Require(given.min_tokens() >= 0, "min_tokens", "at least 0"));
  RETURN_IF_ERROR(Require(given.stop_size() <= kMaxStopStrings, "stop",
                          absl::StrCat("at most ", kMaxStopStrings, " strings")));
  for (const std::string& stop : given.stop()) {
    RETURN_IF_ERROR(Require(!stop.empty() && stop.size() <= kMaxStopBytes, "stop",
                            absl::StrCat("strings of 1 to ", kMaxStopBytes, " bytes")));
  }
  RETURN_IF_ERROR(Require(given.stop_token_ids_size() <= kMaxStopTokens, "stop_token_ids",
                          absl::StrCat("at most ", kMaxStopTokens, " ids")));
  return model.CheckTokens(given.stop_token_ids(), "stop_token_ids");
}

}  // namespace

absl::StatusOr<wire::Job> ResolveSampling(const v1::SamplingParams& given, const ServedModel& model,
                                          uint64_t random) {
  RETURN_IF_ERROR(CheckBiases(given, model));
  RETURN_IF_ERROR(CheckStops(given, model));
  wire::Job job;
  wire::Sampling& sampling = *job.mutable_sampling() = WithDefaults(given, model.sampling_defaults);
  RETURN_IF_ERROR(CheckRanges(sampling));
  if (sampling.temperature() < kMinTemperature) sampling.set_temperature(0);
  sampling.set_seed(given.has_seed() ? given.seed() : random % kDrawnSeeds);

  job.set_min_tokens(given.min_tokens());
  if (!given.ignore_eos()) {
    job.mutable_stop_token_ids()->Assign(model.eos_token_ids.begin(), model.eos_token_ids.end());
  }
  for (const TokenId id : given.stop_token_ids()) {
    if (!absl::c_linear_search(job.stop_token_ids(), id)) job.add_stop_token_ids(id);
  }
  return job;
}

}  // namespace baton
