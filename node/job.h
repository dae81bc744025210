// Between the internal protocol and the engine's types. What a peer sends is checked here, so the
// engine can trust it.
#pragma once

#include "absl/status/statusor.h"
#include "baton/internal/v1/node.pb.h"
#include "engine/events.h"
#include "engine/scheduler.h"
#include "proto/fingerprint.h"

namespace baton {

// Checks the whole job but its grammar, and names the field that is wrong.
absl::StatusOr<SequenceSpec> ToSpec(const wire::Job& job, int vocab_size, int max_model_len);

// Of a job that ToSpec() has accepted and that has just arrived.
Rank RankOf(const wire::Job& job, Deadline now);

// The prompt and the output so far.
inline int JobLength(const wire::Job& job) { return job.prompt_size() + job.output_size(); }

// How many tokens of its prompt the job still wants scored.
inline int Unscored(const wire::Job& job) {
  return job.has_prompt_logprobs() ? job.prompt_size() - 1 - job.scored_tokens() : 0;
}

using WireTokens = google::protobuf::RepeatedPtrField<wire::Token>;

wire::Token ToWire(const Produced& produced);
WireTokens ToWire(const Scored& scored);
// The draft as far as its tokens are in the vocabulary. A bad guess is no reason to fail.
std::span<const TokenId> ToDraft(const wire::PrefillReply& reply, int vocab_size);
absl::StatusOr<Sample> ToSample(const wire::Token& token, int position, int vocab_size);
// Fails unless `tokens` are the next that the job wants scored.
absl::StatusOr<std::vector<Sample>> ToScores(const WireTokens& tokens, const wire::Job& job,
                                             int vocab_size);

}  // namespace baton
