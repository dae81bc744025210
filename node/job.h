// Between the internal protocol and the engine's types. What a peer sends is checked here, so the
// engine can trust it.
#pragma once

#include "absl/status/statusor.h"
#include "baton/internal/v1/node.pb.h"
#include "engine/events.h"
#include "engine/scheduler.h"
#include "proto/fingerprint.h"

namespace baton {

// Checks the whole job, and names the field that is wrong.
absl::StatusOr<SequenceSpec> ToSpec(const wire::Job& job, int vocab_size, int max_model_len);

// Of a job that ToSpec() has accepted and that has just arrived.
Rank RankOf(const wire::Job& job, Deadline now);

// The prompt and the output so far.
inline int JobLength(const wire::Job& job) { return job.prompt_size() + job.output_size(); }

wire::Token ToWire(const Produced& produced);
// The draft as far as its tokens are in the vocabulary. A bad guess is no reason to fail.
std::span<const TokenId> ToDraft(const wire::PrefillReply& reply, int vocab_size);
absl::StatusOr<Sample> ToSample(const wire::Token& token, int position, int vocab_size);

}  // namespace baton
