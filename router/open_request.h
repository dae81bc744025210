// A request that has not ended, its choices, and the responses that its client gets.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/stream_id.h"
#include "metrics/router_metrics.h"
#include "router/caller.h"
#include "router/itinerary.h"
#include "router/reply_builder.h"
#include "router/request_summary.h"

namespace baton {

struct OpenRequest;

// Each is placed, interrupted and resumed on its own.
struct OpenChoice {
  struct Attempt {
    StreamId stream;
    RequestSummary::Attempt summary;
    NodeId node;
    FingerprintDigest fingerprint;
    std::string system_fingerprint;
    bool has_tokens = false;
    std::optional<Deadline> record_due;  // Set once a stop string was met.
  };

  const wire::Job& job() const { return reply.job(); }

  // Adds the attempt's new tokens to the output and to `delta`. INTERNAL if the node broke the
  // protocol, in which case the tokens before that still count.
  absl::Status AddTokens(const wire::DecodeReply& message, Instant now, RouterMetrics& metrics,
                         v1::GenerateResponse& delta);

  OpenRequest& request;
  int index;
  Itinerary itinerary;
  ReplyBuilder reply;
  v1::RouterMetrics record;
  std::optional<Attempt> attempt;  // Set while it is with a node.
  std::optional<Instant> last_token;
  bool prompt_computed = false;
};

struct OpenRequest {
  OpenRequest(RequestId request_id, Instant now) : id(request_id), arrival(now) {}
  // Its choices point at it.
  OpenRequest(const OpenRequest&) = delete;
  OpenRequest& operator=(const OpenRequest&) = delete;

  // Whether all choices must keep to `origin`, so that one reply comes from one model.
  bool bound() const { return begun || attempts > 0; }

  // Readies the first choice of each prompt.
  void Begin(PreparedRequest request);
  // Readies the prompt's other choices, which can now find it in a cache. Repeats do nothing.
  void OnPromptComputed(OpenChoice& choice);
  // Takes the front of `ready`.
  OpenChoice& OpenNext(const RoutingOptions& options, const Tokenizer& tokenizer);
  // Makes `delta` the choice's last response.
  void Conclude(OpenChoice& choice, const wire::DecodeReply::Finish& finish, Instant now,
                RouterMetrics& metrics, v1::GenerateResponse& delta);

  const RequestId id;
  const Instant arrival;
  double tokenize_seconds = 0;
  std::optional<PreparedRequest> prepared;
  // Kept once, because a copy for each choice would make a small request a large one.
  wire::Job shared;  // The parts of every choice's job that only nodes read.
  std::optional<StopStrings> stop_strings;
  std::deque<int> ready;              // The indexes of choices that may be opened.
  std::map<int, OpenChoice> choices;  // Those that wait for a node or have one, by index.
  int attempts = 0;                   // Those that have one.
  int unfinished = 0;                 // Open or not.
  bool begun = false;                 // A response has gone out.
  bool has_tokens = false;
  FingerprintDigest origin{};  // Of the attempt that made it bound().
  v1::Usage usage;             // Of the finished choices.
  RequestSummary summary;
};

}  // namespace baton
