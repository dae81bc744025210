// The seam between a benchmark and a server's protocol.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/types.h"

namespace baton::bench {

using TokenIds = std::vector<TokenId>;

struct Request {
  std::variant<std::string, TokenIds> prompt;
  int max_tokens = 0;
};

struct Usage {
  int prompt_tokens = 0;
  int output_tokens = 0;
  int cached_tokens = 0;
};

struct Reply {
  int id = 0;
  Deadline sent;
  // When each piece of the stream that held tokens arrived. Not empty, unless there is an error.
  std::vector<Deadline> chunks;
  Deadline ended;
  std::optional<Usage> usage;
  std::string error;  // Empty for success. It may hold any bytes that the server sent.
};

struct ServerInfo {
  std::string model;
  int vocab_size = 0;  // 0 if the server does not say.
};

// Holds any number of streams without a thread for each. Destroying it cancels the open ones. Not
// thread-safe.
class Client {
 public:
  virtual ~Client() = default;

  // Call it once, first. It settles the model that requests name.
  virtual absl::StatusOr<ServerInfo> Connect() = 0;

  // Does not block. Each request gets exactly one Reply with its `id`, by the request timeout.
  virtual void Send(int id, const Request& request) = 0;

  // Returns the replies that have ended, once there is one or `until` has passed. Streams may
  // advance only inside this call.
  virtual std::vector<Reply> Wait(Deadline until) = 0;
};

}  // namespace baton::bench
