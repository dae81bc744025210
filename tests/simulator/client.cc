#include "tests/simulator/client.h"

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "router/peer.h"

namespace baton::sim {
namespace {

const std::string& NameOf(Variant variant) {
  static const std::array names = {SystemFingerprint(FingerprintOf(kUsual)),
                                   SystemFingerprint(FingerprintOf(kOtherNumerics)),
                                   SystemFingerprint(FingerprintOf(kOtherWeights))};
  return names[variant];
}

}  // namespace

Client::Client(Environment& env, PreparedRequest request, bool is_probe)
    : env_(env),
      request_(std::move(request)),
      is_probe_(is_probe),
      max_tokens_(request_.job.max_tokens() > 0
                      ? request_.job.max_tokens()
                      : env.scenario.max_model_len - request_.job.prompt_size()),
      sent_(env.world.now()) {
  const wire::Sampling& sampling = request_.job.sampling();
  const SamplingParams params{.frequency_penalty = sampling.frequency_penalty(),
                              .seed = static_cast<uint64_t>(sampling.seed())};
  for (int variant = 0; variant < (env.scenario.mixed_variants ? kNumVariants : 1); ++variant) {
    Reference& reference = references_.emplace_back(env.scenario.shape, variant, params);
    std::vector<float>& scores = scores_.emplace_back();
    for (const TokenId token : request_.job.prompt()) {
      if (request_.echo) scores.push_back(reference.Score());
      reference.Append(token, /*is_output=*/false);
    }
  }
}

void Client::OnResponse(const v1::GenerateResponse& response) {
  Require(!ended_ && !finished_, "a response came after the last");
  Require(response.logprobs_size() == response.token_ids_size(), "a token has no logprob");
  if (!env_.world.failure().empty()) return;
  for (const v1::TokenLogprobs& score : response.echo().logprobs()) CheckScore(score.chosen());
  for (int i = 0; i < response.token_ids_size(); ++i) {
    CheckToken(response.token_ids(i), response.logprobs(i).chosen().logprob());
    Advance(response.token_ids(i));
  }
  text_ += response.text();
  if (!response.token_ids().empty() && variant_) {
    Require(response.system_fingerprint() == NameOf(*variant_), "it names another fingerprint");
  }
  if (response.finish_reason() != v1::FINISH_REASON_UNSPECIFIED) CheckLastResponse(response);
}

void Client::CheckScore(const v1::Logprob& score) {
  const size_t position = scored_;
  ++scored_;
  if (position >= scores_.front().size() || score.token_id() != request_.job.prompt(position)) {
    return Require(false, "it got a score out of turn");
  }
  if (position == 0) return;
  const auto match = absl::c_find_if(
      scores_, [&](const std::vector<float>& own) { return own[position] == score.logprob(); });
  if (match == scores_.end()) {
    return Require(false, absl::StrCat("score ", position, " differs from REF"));
  }
  NoteVariant(static_cast<Variant>(match - scores_.begin()));
  env_.Reach("prompt logprobs");
}

void Client::CheckToken(TokenId token, float logprob) {
  Require(scored_ == std::ssize(scores_.front()), "a token came before the prompt's scores");
  Require(expected_finish_ == v1::FINISH_REASON_UNSPECIFIED, "it got a token past REF's last");
  const auto match = absl::c_find_if(references_, [&](const Reference& reference) {
    const Sample sample = reference.Next([this](TokenId next) { return Allows(next); });
    return sample.token == token && sample.logprob == logprob;
  });
  if (match == references_.end()) {
    return Require(false, absl::StrCat("token ", tokens_, " differs from REF"));
  }
  NoteVariant(static_cast<Variant>(match - references_.begin()));
}

void Client::NoteVariant(Variant variant) {
  if (variant_ && variant != *variant_) {
    Require(variant != kOtherWeights && *variant_ != kOtherWeights,
            "it went on with other weights");
    changed_numerics_ = true;
  }
  variant_ = variant;
}

bool Client::Allows(TokenId token) const {
  const wire::Job& job = request_.job;
  const bool is_free = job.grammar().empty();
  if (!absl::c_linear_search(job.stop_token_ids(), token)) {
    return is_free || GrammarTakes(tokens_, token);
  }
  return tokens_ >= job.min_tokens() && (is_free || GrammarMayEnd(tokens_));
}

void Client::Advance(TokenId token) {
  for (Reference& reference : references_) reference.Append(token, /*is_output=*/true);
  if (++tokens_ == max_tokens_) expected_finish_ = v1::FINISH_REASON_LENGTH;
  if (absl::c_linear_search(request_.job.stop_token_ids(), token)) {
    expected_finish_ = v1::FINISH_REASON_STOP;
    return;
  }
  if (!request_.job.grammar().empty() && tokens_ == kGrammarTokens) {
    expected_finish_ = v1::FINISH_REASON_STOP;
    env_.Reach("completed grammars");
  }
  expected_text_ += TextOf(token);
  for (const std::string& stop : request_.stop) {
    if (!expected_text_.ends_with(stop)) continue;
    expected_text_.resize(expected_text_.size() - stop.size());
    expected_finish_ = v1::FINISH_REASON_STOP;
    env_.Reach("stop strings");
  }
}

void Client::CheckLastResponse(const v1::GenerateResponse& response) {
  finished_ = true;
  Require(response.finish_reason() == expected_finish_, "it did not finish as REF does");
  Require(text_ == expected_text_, "its text differs from REF");
  Require(response.usage().completion_tokens() == tokens_ &&
              response.usage().prompt_tokens() == request_.job.prompt_size(),
          "its usage is wrong");
  CheckRecord(response.metrics());
  CountPaths(response.metrics());
}

void Client::CheckRecord(const v1::RequestMetrics& record) {
  Require(!changed_numerics_ || record.unlike_numerics(), "its record hides a change of numerics");
  // One that spanned two clocks would be off by their offset.
  const double limit = ToSeconds(env_.world.now() - sent_) * Process::kMaxDrift;
  for (const double seconds :
       {record.router().tokenize_seconds(), record.router().first_token_seconds(),
        record.router().total_seconds(), record.router().longest_gap_seconds(),
        record.prefill().queue_seconds(), record.prefill().compute_seconds(),
        record.transfer().seconds(), record.decode().queue_seconds(),
        record.decode().kv_wait_seconds(), record.decode().decode_seconds()}) {
    Require(seconds >= 0 && seconds <= limit, "a duration in its record is outside its life");
  }
  if (!env_.scenario.calm()) return;
  Require(record.migrations() == 0, "it migrated although nothing failed");
  const std::string& fallback = record.decode().fallback_reason();
  if (!fallback.empty() && !env_.scenario.short_queues && !absl::StrContains(fallback, "preempt")) {
    Require(false, absl::StrCat("nothing failed, and yet ", fallback));
  }
}

void Client::CountPaths(const v1::RequestMetrics& record) {
  env_.Reach("replies");
  env_.Reach("tokens", tokens_);
  env_.Reach("handoffs", record.has_prefill() && record.has_transfer());
  env_.Reach("fallbacks", !record.decode().fallback_reason().empty());
  env_.Reach("migrations", record.migrations());
  env_.Reach("changes of numerics", changed_numerics_);
  env_.Reach("preemptions", record.decode().preemptions());
  env_.Reach("prefill cache hits", record.prefill().cached_tokens() > 0);
  env_.Reach("decode cache hits", record.decode().cached_tokens() > 0);
  const v1::SpeculationMetrics& drafts = record.speculation();
  env_.Reach("accepted draft tokens", drafts.accepted_tokens());
  env_.Reach("rejected draft tokens", drafts.draft_tokens() - drafts.accepted_tokens());
}

void Client::OnEnd(const absl::Status& status, RouterState router) {
  Require(!std::exchange(ended_, true), "it ended twice");
  if (status.ok()) return Require(finished_, "it ended well with no finish reason");
  Require(!finished_, "an error followed its finish reason");
  if (is_probe_ || !Excuses(status.code(), router)) {
    Require(false, absl::StrCat("it failed for no good cause: ",
                                status.ToString(absl::StatusToStringMode::kWithNoExtraData)));
  }
  env_.Reach("cancels", absl::IsCancelled(status));
  env_.Reach("refusals for overload", absl::IsResourceExhausted(status));
  env_.Reach("refusals for length", absl::IsInvalidArgument(status));
  env_.Reach("streams given up", absl::IsUnavailable(status) && tokens_ > 0);
}

bool Client::Excuses(absl::StatusCode code, RouterState router) const {
  const Scenario& scenario = env_.scenario;
  switch (code) {
    case absl::StatusCode::kCancelled:
      return hung_up_;
    case absl::StatusCode::kResourceExhausted:
      return tokens_ == 0 && scenario.short_queues;
    case absl::StatusCode::kInvalidArgument:
      return tokens_ == 0 && request_.job.prompt_size() + max_tokens_ > scenario.shorter_model_len;
    case absl::StatusCode::kUnavailable:
      return router.draining || !router.has_been_ready ||
             (env_.had_failure && scenario.routing.max_failovers < Scenario::kAmpleFailovers) ||
             ((env_.had_failure || env_.had_drain) &&
              scenario.routing.failover_timeout < Scenario::kAmpleWait);
    default:
      return false;
  }
}

void Client::Require(bool holds, std::string_view otherwise) const {
  if (!holds) env_.world.Fail(absl::StrCat("request ", request_.job.id()), otherwise);
}

}  // namespace baton::sim
