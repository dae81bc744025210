// Turns what happens to a choice into its record and into the router's series.
#pragma once

#include "base/clock.h"
#include "baton/v1/inference.pb.h"
#include "baton/v1/metrics.pb.h"
#include "metrics/router_metrics.h"

namespace baton {

struct OpenChoice;

// A node has sent the choice's first token, even if the client wants none.
void CountPrompt(OpenChoice& choice, RouterMetrics& metrics);
// One message of a node has brought `count` tokens for the client.
void CountTokens(OpenChoice& choice, int count, Instant now, RouterMetrics& metrics);

// `nodes` with the router's part as far as it is stamped.
v1::RequestMetrics RecordOf(const OpenChoice& choice, v1::RequestMetrics nodes = {});

// `record` is whole, but for its nodes' parts if those were lost.
void CountFinish(const OpenChoice& choice, v1::FinishReason reason,
                 const v1::RequestMetrics& record, RouterMetrics& metrics);

}  // namespace baton
