#include "node/job.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton {
namespace {

constexpr size_t kMaxIdBytes = 256;
// Keeps the arithmetic on clocks from overflowing.
constexpr double kMaxAgeSeconds = 1e6;

absl::Status Require(bool holds, std::string_view field) {
  if (holds) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(field, " is out of range"));
}

bool InVocabulary(std::span<const TokenId> ids, int vocab_size) {
  return std::ranges::all_of(ids, [&](TokenId id) { return id >= 0 && id < vocab_size; });
}

absl::StatusOr<SamplingParams> ToParams(const wire::Sampling& s) {
  RETURN_IF_ERROR(Require(std::isfinite(s.temperature()) && s.temperature() >= 0, "temperature"));
  RETURN_IF_ERROR(Require(s.top_k() >= 0, "top_k"));
  RETURN_IF_ERROR(Require(s.top_p() > 0 && s.top_p() <= 1, "top_p"));
  RETURN_IF_ERROR(Require(s.min_p() >= 0 && s.min_p() <= 1, "min_p"));
  RETURN_IF_ERROR(Require(std::isfinite(s.presence_penalty()), "presence_penalty"));
  RETURN_IF_ERROR(Require(std::isfinite(s.frequency_penalty()), "frequency_penalty"));
  RETURN_IF_ERROR(Require(std::isfinite(s.repetition_penalty()) && s.repetition_penalty() > 0,
                          "repetition_penalty"));
  RETURN_IF_ERROR(Require(s.logprobs() >= 0 && s.logprobs() <= kMaxTopLogprobs, "logprobs"));
  return SamplingParams{.temperature = s.temperature(),
                        .top_k = s.top_k(),
                        .top_p = s.top_p(),
                        .min_p = s.min_p(),
                        .presence_penalty = s.presence_penalty(),
                        .frequency_penalty = s.frequency_penalty(),
                        .repetition_penalty = s.repetition_penalty(),
                        .seed = static_cast<uint64_t>(s.seed()),
                        .choice = s.choice(),
                        .logprobs = s.has_logprobs(),
                        .top_logprobs = s.logprobs()};
}

// No prompt holds a negative token, so no client's salt leads to the blocks of unlike numerics.
BlockHash RootOf(const wire::Job& job) {
  constexpr TokenId kUnlike[] = {-1};
  const BlockHash root = RootHash(job.cache_salt());
  return job.unlike_numerics() ? HashBlock(root, kUnlike) : root;
}

wire::Token ToWire(const Sample& sample, int position) {
  wire::Token token;
  token.set_position(position);
  token.set_id(sample.token);
  token.set_logprob(sample.logprob);
  for (const TokenLogprob& top : std::span(sample.top, sample.num_top)) {
    token.add_top_ids(top.token);
    token.add_top_logprobs(top.logprob);
  }
  return token;
}

}  // namespace

absl::StatusOr<SequenceSpec> ToSpec(const wire::Job& job, int vocab_size, int max_model_len) {
  RETURN_IF_ERROR(Require(job.id().size() <= kMaxIdBytes, "the length of id"));
  RETURN_IF_ERROR(Require(job.age_seconds() >= 0, "age_seconds"));
  RETURN_IF_ERROR(
      Require(job.prompt_size() > 0 && InVocabulary(job.prompt(), vocab_size), "prompt"));
  RETURN_IF_ERROR(Require(InVocabulary(job.output(), vocab_size), "output"));
  RETURN_IF_ERROR(Require(job.max_tokens() > job.output_size(), "max_tokens"));
  if (job.max_tokens() > max_model_len - job.prompt_size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a prompt of ", job.prompt_size(), " tokens and max_tokens of ",
                     job.max_tokens(), " exceed the node's max_model_len of ", max_model_len));
  }
  RETURN_IF_ERROR(Require(job.min_tokens() >= 0, "min_tokens"));
  RETURN_IF_ERROR(Require(job.prompt_logprobs() >= 0 && job.prompt_logprobs() <= kMaxTopLogprobs,
                          "prompt_logprobs"));
  RETURN_IF_ERROR(Require(job.scored_tokens() >= 0 && job.scored_tokens() < job.prompt_size(),
                          "scored_tokens"));
  SequenceSpec spec{.tokens = {job.prompt().begin(), job.prompt().end()},
                    .prompt_tokens = job.prompt_size(),
                    .max_length = job.prompt_size() + job.max_tokens(),
                    .stop_tokens = {job.stop_token_ids().begin(), job.stop_token_ids().end()},
                    .min_length = job.prompt_size() + std::min(job.min_tokens(), job.max_tokens()),
                    .root_hash = RootOf(job),
                    .unscored = Unscored(job),
                    .score_alternatives = job.prompt_logprobs()};
  spec.tokens.insert(spec.tokens.end(), job.output().begin(), job.output().end());
  ASSIGN_OR_RETURN(spec.sampling, ToParams(job.sampling()));
  RETURN_IF_ERROR(
      Require(job.sampling().logit_bias_size() <= kMaxBiases, "the size of logit_bias"));
  for (const auto& [token, bias] : job.sampling().logit_bias()) {
    RETURN_IF_ERROR(Require(token >= 0 && token < vocab_size && std::isfinite(bias), "logit_bias"));
    spec.biases.emplace_back(token, bias);
  }
  return spec;
}

Rank RankOf(const wire::Job& job, Deadline now) {
  const std::chrono::duration<double> age(std::min(job.age_seconds(), kMaxAgeSeconds));
  return {.priority = job.priority(),
          .is_new = !job.resumed(),
          .arrival = now - std::chrono::duration_cast<Duration>(age)};
}

wire::Token ToWire(const Produced& produced) { return ToWire(produced.sample, produced.position); }

WireTokens ToWire(const Scored& scored) {
  WireTokens tokens;
  for (const Sample& score : scored.scores)
    tokens.Add(ToWire(score, scored.position + tokens.size()));
  return tokens;
}

std::span<const TokenId> ToDraft(const wire::PrefillReply& reply, int vocab_size) {
  const std::span<const TokenId> draft(reply.draft().data(), reply.draft_size());
  const auto known = [vocab_size](TokenId token) { return token >= 0 && token < vocab_size; };
  return {draft.begin(), std::ranges::find_if_not(draft, known)};
}

absl::StatusOr<Sample> ToSample(const wire::Token& token, int position, int vocab_size) {
  RETURN_IF_ERROR(Require(token.position() == position, "the token's position"));
  RETURN_IF_ERROR(Require(token.id() >= 0 && token.id() < vocab_size, "the token's id"));
  RETURN_IF_ERROR(Require(token.top_ids_size() <= kMaxTopLogprobs &&
                              token.top_ids_size() == token.top_logprobs_size() &&
                              InVocabulary(token.top_ids(), vocab_size),
                          "the token's top_ids"));
  Sample sample{.token = token.id(), .logprob = token.logprob(), .num_top = token.top_ids_size()};
  for (int i = 0; i < sample.num_top; ++i)
    sample.top[i] = {token.top_ids(i), token.top_logprobs(i)};
  return sample;
}

absl::StatusOr<std::vector<Sample>> ToScores(const WireTokens& tokens, const wire::Job& job,
                                             int vocab_size) {
  RETURN_IF_ERROR(Require(tokens.size() <= Unscored(job), "the number of prompt_tokens"));
  std::vector<Sample> scores;
  for (const wire::Token& token : tokens) {
    const int position = 1 + job.scored_tokens() + static_cast<int>(scores.size());
    RETURN_IF_ERROR(Require(token.id() == job.prompt(position), "the token's id"));
    ASSIGN_OR_RETURN(scores.emplace_back(), ToSample(token, position, vocab_size));
  }
  return scores;
}

}  // namespace baton
