// A request that has not ended, and the responses that its client gets.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/stream_id.h"
#include "metrics/router_metrics.h"
#include "router/caller.h"
#include "router/itinerary.h"
#include "router/reply_builder.h"

namespace baton {

struct OpenRequest {
  struct Attempt {
    StreamId stream;
    std::string job_id;
    NodeId node;
    FingerprintDigest fingerprint;
    std::string system_fingerprint;
    bool has_tokens = false;
  };

  // Only once `reply` is set.
  const wire::Job& job() const { return reply->request().job; }

  // Adds the attempt's new tokens to the output and to `delta`. INTERNAL if the node broke the
  // protocol, in which case the tokens before that still count.
  absl::Status AddTokens(const wire::DecodeReply& message, Instant now, RouterMetrics& metrics,
                         v1::GenerateResponse& delta);
  // Makes `delta` the last response.
  void Conclude(const wire::DecodeReply::Finish& finish, Instant now, RouterMetrics& metrics,
                v1::GenerateResponse& delta);

  RequestId id;
  Instant arrival;
  Itinerary itinerary;
  v1::RouterMetrics record;
  std::optional<ReplyBuilder> reply;  // Set once the request is prepared.
  std::optional<Attempt> attempt;     // Set while it is with a node.
  std::optional<Instant> last_token;
  std::optional<Deadline> record_due;  // Set once a stop string was met.
};

}  // namespace baton
