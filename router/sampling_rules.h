// The defaults and ranges of baton.v1.SamplingParams.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/inference.pb.h"
#include "router/served_model.h"

namespace baton {

inline constexpr int kMaxStopStrings = 64;
inline constexpr int kMaxStopBytes = 1024;
inline constexpr int kMaxStopTokens = 256;

// Checks all but `n` and `max_tokens`, and gives a job with its `sampling`, `min_tokens` and
// `stop_token_ids`. `random` stands in for a missing seed. Errors name the field.
absl::StatusOr<wire::Job> ResolveSampling(const v1::SamplingParams& given, const ServedModel& model,
                                          uint64_t random);

}  // namespace baton
