// What the router's core asks of its driver, which performs the actions in order and reports what
// comes of them as later events, never from inside an action.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "base/stream_id.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/inference.pb.h"
#include "proto/fingerprint.h"
#include "router/caller.h"
#include "router/request_summary.h"

namespace baton {
namespace router_action {

// Look up `name`, a "host:port" of the options, and answer with OnResolved(), also on failure.
struct Resolve {
  std::string name;
};

// These three act on Node.Watch streams, each of which has a connection of its own.
struct OpenWatch {
  StreamId watch;
  std::string address;
};
struct WriteWatch {
  StreamId watch;
  wire::WatchRequest message;
};
struct CancelWatch {
  StreamId watch;
};

// Run Prepare() and HashPrompt() elsewhere, and answer with OnPrepared().
struct Tokenize {
  RequestId id;
  int block_size;
  int max_model_len;  // 0 if no node has said.
};

// These three act on Decode.Generate streams. Each attempt at a choice has a new one, on the
// connection of an open `watch`. Writes and cancels may name a stream that has ended.
struct OpenJob {
  StreamId stream;
  StreamId watch;
  RequestId id;
};
struct WriteJob {
  StreamId stream;
  wire::DecodeRequest message;
};
struct CancelJob {
  StreamId stream;
};

// These two go to the client. An End that is OK follows a response with usage.
struct Respond {
  RequestId id;
  v1::GenerateResponse response;
};
struct End {
  RequestId id;
  absl::Status status;
  RequestSummary summary;
};

// A line for the log.
struct Notice {
  std::string text;
  bool warning = true;
};

}  // namespace router_action

using RouterAction =
    std::variant<router_action::Resolve, router_action::OpenWatch, router_action::WriteWatch,
                 router_action::CancelWatch, router_action::Tokenize, router_action::OpenJob,
                 router_action::WriteJob, router_action::CancelJob, router_action::Respond,
                 router_action::End, router_action::Notice>;
using RouterActions = std::vector<RouterAction>;

}  // namespace baton
